"""What a vision-language model must offer to check candidates."""

import re
from collections.abc import Sequence
from typing import Protocol

from sayseg.stages.video import Picture


class Verifier(Protocol):
    def log_odds(self, picture: Picture, questions: Sequence[str]) -> list[float]:
        """Return the log odds of "yes" against "no" for each question about the picture.

        Raise ``InputError`` with the cause if there is no answer.
        """


def yes_or_no(text: str) -> bool | None:
    """Read a token or a reply by its first word, however that is spelt. Return None if it is neither yes nor no."""
    first_word = re.search(r"\w+", text)
    return {"yes": True, "no": False}.get(first_word[0].lower()) if first_word else None
