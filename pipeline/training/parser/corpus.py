"""Tagged sentences from the grammar, with the slips that people make when they type."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from string import ascii_lowercase

from sayseg.pipeline.training.parser.grammar import Drawn, Grammar
from sayseg.stages.refer.zeroshot.parsing.tags import Boundary, Part, Tag
from sayseg.stages.refer.zeroshot.parsing.words import split

_MOST_WORDS = 36
_WITHOUT_ARTICLES, _WITHOUT_COMMAS = 0.15, 0.3  # shares of the sentences
_MISTYPED = 0.015  # share of the words that have four letters or more


@dataclass(frozen=True)
class Sentence:
    tokens: list[str]
    tags: list[Tag]


def generate(grammar: Grammar, count: int, seed: int) -> list[Sentence]:
    random = Random(seed)
    sentences: list[Sentence] = []
    while len(sentences) < count:
        drawn = _punctuated(_with_slips(grammar.draw("request", random), random))
        if 0 < len(drawn) <= _MOST_WORDS:
            sentences.append(_sentence(drawn))
    return sentences


def _with_slips(drawn: Sequence[Drawn], random: Random) -> list[Drawn]:
    if random.random() < _WITHOUT_ARTICLES:
        drawn = [each for each in drawn if each.word not in ("the", "a")]
    if random.random() < _WITHOUT_COMMAS:
        drawn = [each for each in drawn if each.word != "," or each.tag.part is Part.JOINS]
    return [replace(each, word=_typed(each.word, random)) for each in drawn]


def _typed(word: str, random: Random) -> str:
    """Return the word, now and then with a letter dropped, doubled, replaced or swapped with the next."""
    if len(word) < 4 or not word.isalpha() or random.random() >= _MISTYPED:
        return word
    place = random.randrange(1, len(word) - 1)
    letter, following = word[place], word[place + 1]
    slips = [following, letter * 2 + following, random.choice(ascii_lowercase) + following, following + letter]
    return word[:place] + random.choice(slips) + word[place + 2 :]


def _punctuated(drawn: Sequence[Drawn]) -> list[Drawn]:
    """Return the words as ``split`` would give them: hyphens apart, and commas only between words."""
    words: list[Drawn] = []
    for each in drawn:
        if words and words[-1].word == "a" and each.word[0] in "aeio":
            words[-1] = replace(words[-1], word="an")
        if each.word in ("'s", "-", "&"):
            words.append(each)
        elif each.word != ",":
            words += [replace(each, word=word.token) for word in split(each.word)]
        elif words and words[-1].word != ",":
            words.append(each)
        elif words and each.tag.part is Part.JOINS:
            words[-1] = each
    return words[:-1] if words and words[-1].word == "," else words


def _sentence(drawn: Sequence[Drawn]) -> Sentence:
    tags = []
    for before, each in zip([Drawn(), *drawn], drawn, strict=False):
        begins = each.tag.role.is_statement and each.span is not before.span
        tags.append(each.tag._replace(boundary=Boundary.BEGINS) if begins else each.tag)
    return Sentence([each.word for each in drawn], tags)
