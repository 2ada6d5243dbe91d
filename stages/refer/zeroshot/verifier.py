"""What a vision-language model must offer to check candidates."""

from collections.abc import Sequence
from typing import Protocol

from sayseg.stages.video import Picture


class Verifier(Protocol):
    def log_odds(self, picture: Picture, questions: Sequence[str]) -> list[float]:
        """Return the log odds of "yes" against "no" for each question about the picture.

        Raise ``InputError`` with the cause if there is no answer.
        """
