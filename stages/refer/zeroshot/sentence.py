"""What can be read from a referring expression by rule."""

import re
from dataclasses import dataclass, field
from typing import Self

from sayseg.stages.refer.wording import clean
from sayseg.stages.refer.zeroshot.kinds import Kind, kind_of


def _words(listing: str) -> set[str]:
    return set(listing.split())


def _meanings(table: dict[str, str]) -> dict[str, str]:
    return {word: meaning for meaning, words in table.items() for word in words.split()}


# Words that end the opening noun phrase: what follows tells of something else, or of what the thing does.
_LINKS = _words(
    "above across against along among around at atop behind below beneath beside between by from has in inside is near "
    "next of on onto outside over that through to toward towards under underneath where which who whose with without"
)
_NOT_VERBS = _words("building ceiling clothing duckling earring icing king painting ring sibling swing thing wing")
_FILLERS = _words(
    "a an the this all both one ones thing object item edge end half piece side slice corner row part area most very "
    "just us me you camera viewer picture pic photo image screen frame video last and it them him her "
    "group pair portion there"
)
_LIMBS = _words("arm ear eye foot hand knee leg shoulder")
_PLACE_OF = _meanings(
    {
        "left": "left leftmost lefthand",
        "right": "right rightmost righthand",
        "top": "top topmost upper uppermost highest higher",
        "bottom": "bottom bottommost lower lowest",
        "middle": "middle center centre central between mid medium",
        "near": "front infront foreground closest closer close nearest nearer",
        "far": "back background far farthest furthest farther further rear distant distance",
        "large": "big bigger biggest large larger largest tall taller tallest adult main",
        "small": "small smaller smallest little tiny short shorter shortest baby young younger youngest",
    }
)
_RANKS = {
    "first": 0,
    "1st": 0,
    "second": 1,
    "2nd": 1,
    "third": 2,
    "3rd": 2,
    "fourth": 3,
    "4th": 3,
    "fifth": 4,
    "5th": 4,
}
_COUNTS = {"both": 2, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
COLOURS = ("black", "white", "grey", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown")
_COLOUR_OF = {colour: colour for colour in COLOURS} | _meanings({"grey": "gray silver", "brown": "tan beige"})

_RELATIONS = {
    "left": r"(?:(?:to|on) )?(?:the )?left (?:side )?of",
    "right": r"(?:(?:to|on) )?(?:the )?right (?:side )?of",
    "near": r"in ?front of",
    "far": r"(?:right )?(?:behind|in back of)",
    "top": r"above|over|on top of",
    "bottom": r"below|beneath|under|underneath",
    "beside": r"(?:right )?(?:next to|beside)|near|by|(?:closest|nearest|close) to",
    "with": r"with|on|holding|riding|carrying|using|eating|pushing|pulling|catching|touching|playing|at",
}
_RELATION = re.compile(rf"\b(?:{'|'.join(f'(?P<{name}>{words})' for name, words in _RELATIONS.items())}) ")
_GOING = "moving|going|turning|walking|running|driving|heading|swimming|flying|rolling|travell?ing|moves|goes|turns"
_GOING += r"|jumping|racing|skating|skiing|surfing|\w*dancing"
_MOTION = re.compile(
    rf"\b(?:(?P<still>parked|stationary|motionless|not moving|standing still)|(?:{_GOING})"
    r"(?: from(?: the)? \w+)?(?: to| towards?)?(?: the)?(?: (?P<way>left|right|up|down)(?:wards?)?)?)\b"
)


@dataclass(frozen=True)
class Relation:
    how: str
    """A key of ``_RELATIONS``."""
    other: str
    kind: Kind


@dataclass(frozen=True)
class Sentence:
    text: str
    head: str
    """The opening noun phrase: "a boy" of "a boy riding a bicycle"."""
    kind: Kind = field(default_factory=Kind)
    places: frozenset[str] = frozenset()
    """Where it is among its like, or how large."""
    rank: int = 0
    """How many come before it there: 1 for "second from the left"."""
    count: int | None = 1
    """How many are meant. None is all that fit."""
    colour: str | None = None
    relation: Relation | None = None
    motion: str | None = None
    """One of still, moving, left, right, up and down."""

    @classmethod
    def parse(cls, text: str) -> Self:
        text = clean(text)
        head, moves = _head(text.split()), _MOTION.search(text)
        own, relation = _split(_MOTION.sub("moving", text) if moves and moves["way"] else text)
        kind = kind_of([word for word in head if not _is_filler(word) or word in ("baby", "adult")])
        return cls(
            text,
            " ".join(head),
            kind,
            frozenset(_places(own, len(head))),
            next((_RANKS[word] for word in own if word in _RANKS), 0),
            next((_COUNTS[word] for word in head if word in _COUNTS), None) if kind.plural and kind.certain else 1,
            next((_COLOUR_OF[word] for word in own if word in _COLOUR_OF), None),
            relation,
            moves and ("still" if moves["still"] else moves["way"] or "moving"),
        )

    @property
    def names_something(self) -> bool:
        """False for "the second one from the left", which fits any picture."""
        return not all(map(_is_filler, self.text.split()))

    @property
    def has_strange_noun(self) -> bool:
        """Whether it seems to name something that the detector has no label for."""
        words = [word for word in self.head.split() if not _is_filler(word) and word not in _COLOUR_OF]
        return not self.kind.labels and bool(words) and not words[-1].endswith(("ing", "ed"))


def _is_filler(word: str) -> bool:
    return word.isdecimal() or any(word in words for words in (_FILLERS, _LINKS, _PLACE_OF, _RANKS, _COUNTS))


def _head(words: list[str]) -> list[str]:
    named = False
    for n, word in enumerate(words):
        is_verb = word.endswith("ing") and word not in _NOT_VERBS
        if named and (word in _LINKS or word in ("a", "an", "the", "not") or is_verb):
            return words[:n]
        named = named or not (is_verb or _is_filler(word)) or word in ("baby", "adult", "one")
    return words


def _split(text: str) -> tuple[list[str], Relation | None]:
    """Return the words that are about the object itself, and the first relation that places it, or else any."""
    for found in sorted(_RELATION.finditer(text), key=lambda found: found.lastgroup == "with"):
        rest = text[found.end() :].split()
        other = _head(rest)
        kind = kind_of(nouns := [word for word in other if not _is_filler(word)])
        if nouns and (kind.certain or found.lastgroup != "with") and not text[: found.start()].endswith("not "):
            own = text[: found.start()].split() + rest * (found.lastgroup == "with")
            return own, Relation(str(found.lastgroup), " ".join(other if found.lastgroup == "with" else rest), kind)
    return text.split(), None


def _places(words: list[str], head: int) -> list[str]:
    """The place words, without those of another meaning. Of left and right, the first counts."""
    places = []
    for n, (before, word, after) in enumerate(zip(["", *words], words, [*words[1:], ""], strict=False)):
        place, rest = _PLACE_OF.get(word), {*words[n + 1 : n + 4]}
        is_owned = before in ("his", "her", "its", "their", "with") or (after in _LIMBS and "side" not in words)
        is_worn = word == "top" and (before in _COLOUR_OF or before == "tank") and after not in _PLACE_OF
        is_others = place in ("large", "small") and n >= head and {*words[head:n]} & {"with", "a", "wearing", "holding"}
        stresses = word.startswith(("far", "fur")) and rest & {"left", "right"} and not rest & {"on", "in"}
        if place and not (
            is_owned or is_worn or is_others or stresses or (word == "back" and after in ("to", "turned"))
        ):
            places.append(place)
    sides = [place for place in places if place in ("left", "right")]
    return [place for place in places if place not in sides[1:] or place == sides[0]] + ["far"] * ("behind" in words)
