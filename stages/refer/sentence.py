"""What can be read from a referring expression by rule."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Self

from sayseg.errors import InputError

_WORD = re.compile(r"\w+(?:'\w+)*")
_REQUEST = re.compile(
    r"^(?:(?:ok|okay|hey|hi|um|uh|now|please|kindly|(?:can|could|would|will) you"
    r"|(?:i want|i need|i'd like|i would like|i mean)(?: you to| to)?) )*"
    r"(?:(?:select|segment|highlight|find|locate|choose|identify|cut out|pick out|(?:show|give|get) me) (?!of )"
    r"|(?:track|follow|mask|mark|outline|show|pick) (?=(?:the|a|an|that|this) ))?"  # these are nouns as well
)
_THANKS = re.compile(r"(?: (?:please|for me|thanks|thank you))+$")


def _words(listing: str) -> set[str]:
    return set(listing.split())


# Words that end the opening noun phrase: what follows tells of something else, or of what the thing does.
_LINKS = _words(
    "above across against along among around at atop behind below beneath beside between by from has in inside is near "
    "next of on onto outside over that through to toward towards under underneath where which who whose with without"
)
_NOT_VERBS = _words("building ceiling clothing duckling earring icing king painting ring sibling swing thing wing")
_ARTICLES = _words("a an the")
_PARTS = _words("edge end half piece side slice")
_LIMBS = _words("arm ear eye foot hand knee leg shoulder")

_PLACES = {
    "left": "left leftmost lefthand",
    "right": "right rightmost righthand",
    "top": "top topmost upper uppermost highest",
    "bottom": "bottom bottommost lower lowest",
    "middle": "middle center centre central between",
    "near": "front foreground closest closer nearest nearer",
    "far": "back background behind farthest furthest farther further rear distant distance",
    "large": "big bigger biggest large larger largest tall taller tallest",
    "small": "small smaller smallest little tiny short shorter shortest",
}
_PLACE_OF = {word: place for place, words in _PLACES.items() for word in words.split()}
PLACES = tuple(_PLACES)


def description(text: str) -> str:
    """Return the part that describes the object, in lower case, without the polite request or punctuation around it."""
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).replace(
        "\N{RIGHT SINGLE QUOTATION MARK}", "'"
    )
    if not (words := list(_WORD.finditer(plain))):
        raise InputError(f"the query {text!r} has no words")
    asked = _REQUEST.sub("", " ".join(word[0] for word in words))
    first = len(words) - len(asked.split())
    last = first + len(_THANKS.sub("", asked).split()) - 1
    return plain[words[first].start() : words[last].end()]


def clean(text: str) -> str:
    """Return the description's words, with no punctuation between them."""
    return " ".join(_WORD.findall(description(text)))


@dataclass(frozen=True)
class Sentence:
    text: str
    head: str
    """The opening noun phrase: "a boy" of "a boy riding a bicycle"."""
    places: frozenset[str]
    """Which of ``PLACES`` it asks for."""

    @classmethod
    def parse(cls, text: str) -> Self:
        words = clean(text).split()
        return cls(" ".join(words), " ".join(_head(words)), frozenset(_places(words)))


def _head(words: list[str]) -> list[str]:
    named = False
    for n, word in enumerate(words):
        is_verb = word.endswith("ing") and word not in _NOT_VERBS
        if named and (word in _LINKS or is_verb):
            return words[:n]
        named = named or not (is_verb or word in _ARTICLES | _LINKS | _PARTS or word in _PLACE_OF)
    return words


def _places(words: list[str]) -> list[str]:
    """The place words, without those of another meaning. Of left and right, the first counts."""
    places = []
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        of_body = before in ("his", "her", "its", "their") or (after in _LIMBS and "side" not in words)
        if word in _PLACE_OF and not of_body and not (word == "right" and after in ("next", "behind", "beside")):
            places.append(_PLACE_OF[word])
    sides = [place for place in places if place in ("left", "right")]
    return [place for place in places if place not in sides[1:] or place == sides[0]]
