"""What a sentence asks for, as the parser gives it."""

from dataclasses import dataclass
from enum import StrEnum, auto


class Direction(StrEnum):
    LEFT = auto()
    RIGHT = auto()
    TOP = auto()
    BOTTOM = auto()
    NEAR = auto()
    """Close to the camera, in front, or towards it."""
    FAR = auto()
    """In the background, behind, or away from the camera."""


class Predicate(StrEnum):
    """What a clause says. Those that take a direction show it in their example."""

    AT = auto()
    """"On the left". With another object, "to the left of the dog" or "behind the car"."""
    MIDDLE = auto()
    BESIDE = auto()
    """"Next to the dog"."""
    LARGE = auto()
    SMALL = auto()
    MOVES = auto()
    """"Walking", or "walking to the left". Negated, it is "standing still"."""
    FAST = auto()
    SLOW = auto()
    STOPS = auto()
    """"Waits", or "comes to a halt"."""
    STARTS = auto()
    """"Sets off"."""
    TURNS = auto()
    """"Turns", or "turns left"."""
    RETURNS = auto()
    """"Turns round and goes back"."""
    ENTERS = auto()
    """"Appears", or "comes in from the left"."""
    LEAVES = auto()
    """"Disappears", or "leaves to the right"."""
    LEADS = auto()
    """"Leading the way". With a rank, it is "the second car" or "last in line"."""


@dataclass(frozen=True)
class Clause:
    """Something that the objects' boxes can tell: a place, a size, a motion or an event."""

    predicate: Predicate
    direction: Direction | None = None
    negated: bool = False
    rank: int | None = None
    """1 for "first to leave", 2 for "second from the left", and -1 for "last"."""
    other: Phrase | None = None


@dataclass(frozen=True)
class Attribute:
    """Something that only the picture can tell: "in a red coat", "with a backpack" or "waving"."""

    words: str
    """They follow the noun, and hold no negation: "without a hat" is "with a hat", negated."""
    negated: bool = False


@dataclass(frozen=True)
class Phrase:
    """One noun phrase, with all that is said of it."""

    text: str
    """All its words."""
    noun: str
    """"man" or "traffic lights". It is "person" for "everyone", and empty for "the one on the left"."""
    adjectives: str = ""
    """The words of appearance before the noun: "dark brown" of "the big dark brown dog"."""
    count: int | None = 1
    """How many are meant. None is all that fit."""
    attributes: tuple[Attribute, ...] = ()
    clauses: tuple[Clause, ...] = ()
    owner: Phrase | None = None
    """"the boy" of "the boy's shirt"."""


@dataclass(frozen=True)
class Description:
    wanted: tuple[Phrase, ...]
    """There is at least one. "The woman and her dog" has two."""
    excluded: tuple[Phrase, ...] = ()
    """What follows "except"."""
