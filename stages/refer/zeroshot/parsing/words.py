"""A text as the words that are tagged."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from sayseg.errors import InputError

# A possessive is a word of its own. So is a run of punctuation, which may part two objects or mark a second thought.
_WORD = re.compile(r"(?P<word>(?<=\w)'s\b|\w+(?:'(?!s\b)\w+)*|(?<=\w)[-/](?=\w)|&)|[-,.;:!?()\u2013\u2014]+")


@dataclass(frozen=True)
class Word:
    token: str
    """What the tagger reads. Every pause is a comma."""
    written: str
    """The word as it was written, in lower case, with the space before it if it had one."""


def split(text: str) -> list[Word]:
    """Return the words, and the pauses between them."""
    plain = unicodedata.normalize("NFKC", text).casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    if not re.search(r"\w", plain):
        raise InputError(f"the query {text!r} has no words")
    words: list[Word] = []
    end = 0
    for match in _WORD.finditer(plain):
        if match["word"] or (words and words[-1].token != ","):
            words.append(Word(match["word"] or ",", " " * (match.start() > end) + match[0]))
            end = match.end()
    return words[:-1] if words[-1].token == "," else words


def join(words: Iterable[Word]) -> str:
    """Return the words as they were written, without punctuation at either end."""
    return "".join(word.written for word in words).strip(" -/,.;:!?()\u2013\u2014")
