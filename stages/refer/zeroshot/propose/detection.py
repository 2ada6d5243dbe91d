"""An object on one frame."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from sayseg.stages.boxes import Box
from sayseg.stages.mask import Mask

SURE = 0.9
"""Below this score, a detection is often a part of an object, a second box on one, or nothing."""


@dataclass(frozen=True, eq=False)
class Detection:
    frame: int
    box: Box
    labels: Mapping[str, float]
    """The likeliest classes, with their probabilities, the best first."""
    mask: Mask | None = None
    """If it was found as a mask, and not as a box."""

    @property
    def label(self) -> str:
        return next(iter(self.labels))

    @property
    def score(self) -> float:
        """The probability that it is an object at all."""
        return sum(self.labels.values())

    @property
    def prominence(self) -> float:
        left, top, right, bottom = self.box
        return self.score * math.sqrt((right - left) * (bottom - top))
