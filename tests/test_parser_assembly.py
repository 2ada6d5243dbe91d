"""From tags to a description, with tags given by the test. Nothing is downloaded."""

from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayseg.errors import InputError
from sayseg.pipeline.training.parser.corpus import generate
from sayseg.pipeline.training.parser.grammar import Grammar, read_rules
from sayseg.pipeline.training.parser.inflection import Form, inflect
from sayseg.stages.refer.zeroshot.parsing.assembly import assemble
from sayseg.stages.refer.zeroshot.parsing.tags import FIELDS, Tag
from sayseg.stages.refer.zeroshot.parsing.words import join, split

from notation import notation


def described(rule):
    """Assemble the one sentence that a rule gives, from a draw of it that has no typing slips."""
    sentences = generate(Grammar({"request": rule}), 20, seed=0)
    written = " ".join(each.word for each in Grammar({"request": rule}).draw("request", Random(0)))
    [sentence, *_] = [each for each in sentences if each.tokens == [word.token for word in split(written)]]
    return assemble(split(written), sentence.tags)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("the [ADJECTIVE dark brown] [NOUN guide dog]", "dark brown/guide dog"),
        ("both:COUNT dogs:PLURAL", "dogs *2"),
        ("all:COUNT 12:COUNT dogs:PLURAL", "dogs *12"),
        ("every:COUNT dog:NOUN", "dog *all"),
        ("0:COUNT dogs:PLURAL", "dogs *all"),
        ("the couple:EVERYONE", "person *2"),
        ("anybody:EVERYONE except:IGNORED [EXCLUDED the smallest:SMALL]", "person *all EXCEPT -, SMALL"),
        ("not:IGNORED [EXCLUDED the dog:NOUN]", "- *all EXCEPT dog"),
        ("man:NOUN and:JOINS [OWNER his:PRONOUN] dog:NOUN", "man & dog of (man)"),
        ("man:NOUN [AT left:LEFT] and:JOINS [BESIDE by] [OTHER it:PRONOUN]", "man, AT LEFT, BESIDE (-)"),
        ("man:NOUN without:NOT [ATTRIBUTE a hat] [ATTRIBUTE waving]", 'man, not "with a hat", "waving"'),
        ("man:NOUN not:NOT [STILL standing still]", "man, MOVES"),
        ("cup:NOUN [AT top:TOP left:LEFT]", "cup, AT TOP, AT LEFT"),
        ("man:NOUN [MOVES walks quickly:FAST to the left:LEFT]", "man, MOVES LEFT, FAST"),
        ("man:NOUN [AT behind:FAR] [OTHER the dog:NOUN [AT on the left:LEFT]]", "man, AT FAR (dog, AT LEFT)"),
        ("[ORDINAL first:RANK] man:NOUN [AT on the left:LEFT] to leave:LEAVES", "man, AT LEFT, LEAVES #1"),
        ("[ORDINAL 2nd:RANK] man:NOUN [AT from the left:LEFT]", "man, AT LEFT #2"),
        ("[ORDINAL last:LAST] man:NOUN [AT on the left:LEFT]", "man, AT LEFT #1"),
        ("[ORDINAL second:RANK to last:LAST] car:NOUN moving:MOVES", "car, MOVES, LEADS #-2"),
        ("boy:NOUN by:BESIDE [OTHER man:NOUN [ATTRIBUTE with a hat:ITSELF]]", 'boy, BESIDE (man, "with a hat")'),
        ("[IGNORED thank you]", "thank you"),
    ],
)
def test_tags_are_assembled(rule, expected):
    assert notation(described(rule)) == expected


def test_a_phrases_text_has_only_its_own_words():
    description = described(
        "[IGNORED blur the cat , no ,] all:COUNT men:PLURAL [ATTRIBUTE in t-shirts] but:IGNORED [EXCLUDED the boy:NOUN]"
    )
    assert [phrase.text for phrase in description.wanted + description.excluded] == ["all men in t-shirts", "the boy"]


def test_words_keep_their_spelling_and_lose_the_punctuation_around_them():
    words = split('... "The BOY\u2019s  T-shirt" -- isn\'t it?!')
    assert [word.token for word in words] == ["the", "boy", "'s", "t", "-", "shirt", ",", "isn't", "it"]
    assert join(words[:7]) == "the boy's t-shirt"


@pytest.mark.parametrize("text", ["", "  ", "?!", "&", "\N{DOG FACE}"])
def test_a_text_without_words_is_refused(text):
    with pytest.raises(InputError, match="has no words"):
        split(text)


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("ab1 ,-'s", max_size=40), st.randoms())
def test_any_tags_give_a_description(text, random):
    words = split(f"x{text}")
    description = assemble(words, [Tag(*map(random.choice, FIELDS)) for _ in words])
    assert description.wanted
    assert all(phrase.count is None or phrase.count > 0 for phrase in description.wanted + description.excluded)


def test_the_grammar_is_seeded_and_teaches_every_class():
    grammar = Grammar(read_rules())
    sentences = generate(grammar, 1500, seed=0)
    assert sentences[:50] == generate(grammar, 50, seed=0) != generate(grammar, 50, seed=1)
    tags = [tag for sentence in sentences for tag in sentence.tags]
    assert [{*members} for members in zip(*tags, strict=True)] == [{*field} for field in FIELDS]
    assert not [token for sentence in sentences for token in sentence.tokens if {*token} & {*"<>[]:*~?|"}]


@pytest.mark.parametrize(
    "forms", ["stop stops stopping stopped", "carry carries carrying carried", "go goes going went"]
)
def test_verbs_are_inflected(forms):
    assert [inflect(forms.split()[0], form) for form in Form] == forms.split()
