"""A query's words, without the manners and typography around them."""

import re
import unicodedata

from sayseg.errors import InputError

_WORD = re.compile(r"\w+(?:'\w+)*")
_REQUEST = re.compile(
    r"^(?:(?:ok|okay|hey|hi|um|uh|now|please|kindly|(?:can|could|would|will) you"
    r"|(?:i want|i need|i'd like|i would like|i mean)(?: you to| to)?) )*"
    r"(?:(?:select|segment|highlight|find|locate|choose|identify|cut out|pick out|(?:show|give|get) me) (?!of )"
    r"|(?:track|follow|mask|mark|outline|show|pick) (?=(?:the|a|an|that|this) ))?"  # these are nouns as well
)
_THANKS = re.compile(r"(?: (?:please|for me|thanks|thank you))+$")


def description(text: str) -> str:
    """Return the part that describes the object, in lower case, without the polite request or punctuation around it."""
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    plain = plain.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    if not (words := list(_WORD.finditer(plain))):
        raise InputError(f"the query {text!r} has no words")
    asked = _REQUEST.sub("", " ".join(word[0] for word in words))
    first = len(words) - len(asked.split())
    last = first + len(_THANKS.sub("", asked).split()) - 1
    return plain[words[first].start() : words[last].end()]


def clean(text: str) -> str:
    """Return the description's words, with no punctuation between them."""
    return " ".join(_WORD.findall(description(text)))
