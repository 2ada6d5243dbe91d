"""From tagged words to a description. Any tags give one, however wrong they are."""

from collections.abc import Sequence
from itertools import accumulate, groupby

from sayseg.stages.refer.zeroshot.description import Description, Phrase
from sayseg.stages.refer.zeroshot.parsing.numbers import value_of
from sayseg.stages.refer.zeroshot.parsing.statements import Tagged, attributes_of, clauses_of, group_statements
from sayseg.stages.refer.zeroshot.parsing.tags import Boundary, Part, Role, Subject, Tag
from sayseg.stages.refer.zeroshot.parsing.words import Word, join

_NOUNS = {Role.NOUN, Role.PLURAL}
_PRONOUNS = {"her": "woman", "his": "man", "him": "man", "she": "woman", "he": "man"}


def assemble(words: Sequence[Word], tags: Sequence[Tag]) -> Description:
    """Return the description. If the tags ask for nothing, the whole text is taken as a noun."""
    tagged = [Tagged(word, tag) for word, tag in zip(words, accumulate(tags, _with_same_subject), strict=True)]
    wanted, excluded = _phrases(tagged, Part.WANTED), _phrases(tagged, Part.EXCLUDED)
    if not wanted and excluded:  # "not the dog"
        wanted = (Phrase("", "", count=None),)
    return Description(wanted or (Phrase(join(words), join(words)),), excluded)


def _with_same_subject(before: Tag, tag: Tag) -> Tag:
    """Keep a statement about one object. In "the boy behind the man with a hat", the hat could be either's."""
    continues = tag.role.is_statement and tag.role is before.role and tag.boundary is Boundary.CONTINUES
    return tag._replace(subject=before.subject) if continues else tag


def _phrases(tagged: Sequence[Tagged], part: Part) -> tuple[Phrase, ...]:
    """Return the phrases of one part of the request, leaving out any that say nothing."""
    kept = [item for item in tagged if item.tag.part in (part, Part.JOINS)]
    runs: list[list[Tagged]] = []
    for joins, group in groupby(kept, lambda item: item.tag.part is Part.JOINS):
        run = [*group]
        if joins:
            continue
        if runs and not _names_an_object(run):  # "... and to the left of the car"
            runs[-1] += run
        else:
            runs.append(run)
    return tuple(phrase for phrase in map(_main_phrase, runs) if phrase != Phrase(phrase.text, ""))


def _names_an_object(tagged: Sequence[Tagged]) -> bool:
    """Tell whether the words have a noun, or begin as a noun phrase does: "the one on the left"."""
    roles = [tag.role for _, tag in tagged if tag.subject is Subject.ITSELF]
    return not tagged[0].tag.role.is_statement or any(role in _NOUNS for role in roles)


def _main_phrase(tagged: Sequence[Tagged]) -> Phrase:
    items: list[Tagged | Phrase] = []
    for subject, run in groupby(tagged, lambda item: item.tag.subject):
        if subject is Subject.ITSELF:
            items += run
        elif subject is Subject.OTHER:
            items.append(_inner_phrase([*run]))
    owners = [item for item in tagged if item.tag.subject is Subject.OWNER]
    return _phrase(join(word for word, _ in tagged), items, _inner_phrase(owners) if owners else None)


def _inner_phrase(tagged: Sequence[Tagged]) -> Phrase:
    return _phrase(join(word for word, _ in tagged), tagged, None)


def _phrase(text: str, items: Sequence[Tagged | Phrase], owner: Phrase | None) -> Phrase:
    own = _with_numerals_as_adjectives([item for item in items if isinstance(item, Tagged)])
    statements = group_statements(items)
    return Phrase(
        text=text,
        noun=_noun(own),
        adjectives=join(word for word, tag in own if tag.role is Role.ADJECTIVE),
        count=_count(own),
        attributes=attributes_of(statements),
        clauses=clauses_of(statements, [item for item in own if item.tag.role is Role.ORDINAL]),
        owner=owner,
    )


def _with_numerals_as_adjectives(own: Sequence[Tagged]) -> Sequence[Tagged]:
    """Without a plural to count, digits are written on the object, as in "player 16"."""
    if any(tag.role is Role.PLURAL for _, tag in own):
        return own
    return [
        Tagged(word, tag._replace(role=Role.ADJECTIVE) if tag.role is Role.COUNT and word.token.isdecimal() else tag)
        for word, tag in own
    ]


def _head(own: Sequence[Tagged]) -> list[Tagged]:
    """Return the first run of nouns. A later one belongs to a part of the sentence that was not understood."""
    return next(([*run] for is_noun, run in groupby(own, lambda item: item.tag.role in _NOUNS) if is_noun), [])


def _noun(own: Sequence[Tagged]) -> str:
    if noun := join(word for word, _ in _head(own)):
        return noun
    if any(tag.role in (Role.SOMEONE, Role.EVERYONE) for _, tag in own):
        return "person"
    return next((_PRONOUNS.get(word.token, "") for word, tag in own if tag.role is Role.PRONOUN), "")


def _count(own: Sequence[Tagged]) -> int | None:
    counting = [word.token for word, tag in own if tag.role in (Role.COUNT, Role.EVERYONE)]
    if counting:
        return next(filter(None, map(value_of, counting)), None)
    head = _head(own)
    return None if head and head[-1].tag.role is Role.PLURAL else 1
