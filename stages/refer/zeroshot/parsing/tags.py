"""What the tagger says of each word. The order of the classes is that of the trained network's outputs."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, Self


class Part(Enum):
    """The part of the request that a word is in."""

    WANTED = auto()
    EXCLUDED = auto()
    JOINS = auto()
    """The "and" or the comma between two objects."""
    IGNORED = auto()
    """A command, a filler, "except", or what the speaker took back."""


class Subject(Enum):
    """The object that a word is about."""

    ITSELF = auto()
    OTHER = auto()
    """The object of a relation: "the dog" in "the man behind the dog"."""
    OWNER = auto()


class Role(Enum):
    PLAIN = auto()
    """A word that adds nothing, such as "the" or "who is"."""
    NOUN = auto()
    PLURAL = auto()
    """A noun that stands for several objects."""
    SOMEONE = auto()
    EVERYONE = auto()
    """A word for several people that is no noun to look for: "everybody" or "couple"."""
    PRONOUN = auto()
    ADJECTIVE = auto()
    COUNT = auto()
    """A number, or a word such as "all"."""
    NOT = auto()
    """It negates the next statement."""
    ORDINAL = auto()
    """A rank that stands apart from its clause: "the first man to leave"."""

    # The roles from here on are those of statements. All but the first two are named after a predicate.
    ATTRIBUTE = auto()
    STILL = auto()
    AT = auto()
    MIDDLE = auto()
    BESIDE = auto()
    LARGE = auto()
    SMALL = auto()
    MOVES = auto()
    FAST = auto()
    SLOW = auto()
    STOPS = auto()
    STARTS = auto()
    TURNS = auto()
    RETURNS = auto()
    ENTERS = auto()
    LEAVES = auto()
    LEADS = auto()

    @property
    def is_statement(self) -> bool:
        return self.value >= Role.ATTRIBUTE.value


class Detail(Enum):
    """The direction or the rank that a word gives to its clause."""

    NONE = auto()
    LEFT = auto()
    RIGHT = auto()
    TOP = auto()
    BOTTOM = auto()
    NEAR = auto()
    FAR = auto()
    RANK = auto()
    LAST = auto()
    """The rank counts from the end."""


class Boundary(Enum):
    CONTINUES = auto()
    BEGINS = auto()
    """The word is the first of a statement."""


FIELDS: tuple[list[Any], ...] = tuple([*field] for field in (Part, Subject, Role, Detail, Boundary))
"""The classes of each field of a tag."""


class Tag(NamedTuple):
    part: Part = Part.WANTED
    subject: Subject = Subject.ITSELF
    role: Role = Role.PLAIN
    detail: Detail = Detail.NONE
    boundary: Boundary = Boundary.CONTINUES

    @classmethod
    def from_classes(cls, numbers: Sequence[int]) -> Self:
        return cls(*(field[number] for field, number in zip(FIELDS, numbers, strict=True)))

    def classes(self) -> list[int]:
        return [field.index(member) for field, member in zip(FIELDS, self, strict=True)]
