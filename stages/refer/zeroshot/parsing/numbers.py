"""The values of number words. The tagger decides whether a word counts or ranks."""

import re

_CARDINALS = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_VALUES = {
    **{word: value for value, word in enumerate(f"{_CARDINALS} seventeen eighteen nineteen twenty".split(), 1)},
    **{word: value for value, word in enumerate(_ORDINALS.split(), 1)},
    **dict.fromkeys(["both", "couple", "pair", "duo"], 2),
    "trio": 3,
    "quartet": 4,
    "dozen": 12,
}


def value_of(word: str) -> int | None:
    """Return the positive number that a word such as "three", "both" or "2nd" stands for, if it stands for one."""
    if digits := re.fullmatch(r"([1-9][0-9]{0,3})(?:st|nd|rd|th)?", word):
        return int(digits[1])
    return _VALUES.get(word)
