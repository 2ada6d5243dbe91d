"""From the tagged words of one phrase to its attributes and clauses."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sayseg.stages.refer.zeroshot.description import Attribute, Clause, Direction, Phrase, Predicate
from sayseg.stages.refer.zeroshot.parsing.numbers import value_of
from sayseg.stages.refer.zeroshot.parsing.tags import Boundary, Detail, Role, Tag
from sayseg.stages.refer.zeroshot.parsing.words import Word, join

_EVENTS = {Predicate.ENTERS, Predicate.LEAVES, Predicate.STARTS, Predicate.STOPS, Predicate.TURNS, Predicate.RETURNS}
_DIRECTED = {Predicate.AT, Predicate.MOVES, Predicate.TURNS, Predicate.ENTERS, Predicate.LEAVES}
_RELATIONS = {Role.AT, Role.BESIDE}
_LACKING = {"without", "no", "lacking", "missing"}
"""Negations that stand for "not with"."""


class Tagged(NamedTuple):
    word: Word
    tag: Tag


@dataclass
class Statement:
    """The words of one attribute or clause."""

    negation: str | None = None
    words: list[Tagged] = field(default_factory=list)
    other: Phrase | None = None

    @property
    def role(self) -> Role:
        """The role that most of the words have. Of two that tie, it is the later."""
        return Counter(tag.role for _, tag in reversed(self.words)).most_common(1)[0][0]


def group_statements(items: Sequence[Tagged | Phrase]) -> list[Statement]:
    """Return the statements among a phrase's own words and the other objects that it names."""
    statements: list[Statement] = []
    negation, inside = None, False
    for item in items:
        if isinstance(item, Phrase):
            if statements and statements[-1].role in _RELATIONS:
                statements[-1].other = statements[-1].other or item
            inside = False
        elif item.tag.role.is_statement:
            if not inside or item.tag.boundary is Boundary.BEGINS:
                statements.append(Statement(negation))
            statements[-1].words.append(item)
            negation, inside = None, True
        else:
            negation = item.word.token if item.tag.role is Role.NOT else negation
            inside = False
    return statements


def attributes_of(statements: Sequence[Statement]) -> tuple[Attribute, ...]:
    attributes = []
    for statement in statements:
        if statement.role is Role.ATTRIBUTE and (words := join(word for word, _ in statement.words)):
            words = f"with {words}" if statement.negation in _LACKING else words
            attributes.append(Attribute(words, negated=statement.negation is not None))
    return tuple(attributes)


def clauses_of(statements: Sequence[Statement], ordinals: Sequence[Tagged]) -> tuple[Clause, ...]:
    """Return the clauses in their order. ``ordinals`` are the words of a rank that stands apart from its clause."""
    clauses: list[Clause] = []
    for statement in statements:
        if statement.role is not Role.ATTRIBUTE:
            for clause in _clauses(statement):
                _add(clauses, clause)
    if ordinals:
        _give_rank(clauses, _rank(ordinals) or 1)
    return tuple(clauses)


def _clauses(statement: Statement) -> Iterator[Clause]:
    """Yield a clause for each direction, as "top left" has two."""
    negated = statement.negation is not None
    if statement.role is Role.STILL:
        yield Clause(Predicate.MOVES, negated=not negated)
        return
    predicate = Predicate[statement.role.name]
    named = [Direction[tag.detail.name] for _, tag in statement.words if tag.detail.name in Direction.__members__]
    directions: list[Direction | None] = [*dict.fromkeys(named)] if predicate in _DIRECTED else []
    if predicate is Predicate.AT and not directions:
        return
    for direction in directions or [None]:
        yield Clause(predicate, direction, negated, _rank(statement.words), statement.other)


def _rank(words: Sequence[Tagged]) -> int | None:
    """Return 2 for "second", -1 for "last", and -2 for "second to last"."""
    ranks = [value_of(word.token) or 1 for word, tag in words if tag.detail is Detail.RANK]
    if any(tag.detail is Detail.LAST for _, tag in words):
        return -max(ranks, default=1)
    return max(ranks, default=None)


def _add(clauses: list[Clause], new: Clause) -> None:
    """Add a clause, or complete an earlier one with it: "walks ... to the left" is one clause."""
    for place, old in enumerate(clauses):
        alike = (old.predicate, old.negated, old.other) == (new.predicate, new.negated, new.other)
        if alike and (old.direction == new.direction or None in (old.direction, new.direction)):
            clauses[place] = replace(old, direction=old.direction or new.direction, rank=old.rank or new.rank)
            return
    clauses.append(new)


def _give_rank(clauses: list[Clause], rank: int) -> None:
    """Rank the first event, or else the first place in the picture. With neither, the rank is a place in a line."""
    free = [clause for clause in clauses if not (clause.rank or clause.negated or clause.other)]
    events = [clause for clause in free if clause.predicate in _EVENTS]
    places = [clause for clause in free if clause.predicate in (Predicate.AT, Predicate.LEADS)]
    if ranked := events or places:
        if ranked[0].predicate is Predicate.AT:
            rank = abs(rank)  # "the last on the left" is the leftmost
        clauses[clauses.index(ranked[0])] = replace(ranked[0], rank=rank)
    else:
        clauses.append(Clause(Predicate.LEADS, rank=rank))
