"""J and F, as defined for DAVIS (Perazzi et al. 2016)."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.bool_]
Bytes = NDArray[np.uint8]

VOID = 255
"""The label of pixels that were not annotated."""

_TOLERANCE = 0.008  # of the picture's diagonal


@dataclass(frozen=True)
class Comparison:
    """Of one predicted mask with one true mask."""

    shared: int
    predicted: int
    true: int
    f: float
    confidence: float = 1.0
    """The prediction's, by which mAP ranks it."""

    @property
    def union(self) -> int:
        return self.predicted + self.true - self.shared

    @property
    def j(self) -> float:
        """Intersection over union, and 1 for two empty masks."""
        return self.shared / self.union if self.union else 1.0


@dataclass(frozen=True)
class _Patch:
    """The part of a picture outside which it is zero."""

    top: int
    left: int
    pixels: Bytes

    def overlap(self, other: _Patch) -> int:
        top, left = max(self.top, other.top), max(self.left, other.left)
        ours, theirs = (patch.pixels[top - patch.top :, left - patch.left :] for patch in (self, other))
        height, width = map(min, ours.shape, theirs.shape, strict=False)
        return int(np.count_nonzero(ours[:height, :width] & theirs[:height, :width]))


class Shape:
    """A mask made ready to be compared with any number of others. All work is within its box."""

    def __init__(self, mask: Pixels) -> None:
        self.size = mask.shape
        pixels = np.ascontiguousarray(mask).view(np.uint8)
        left, top, width, height = cv2.boundingRect(pixels)
        window = np.s_[max(0, top - 1) : top + height + 1, max(0, left - 1) : left + width + 1]
        self._inside = _Patch(window[0].start, window[1].start, pixels[window])
        self.area = int(np.count_nonzero(self._inside.pixels))

    def compared(self, truth: Shape) -> Comparison:
        """F is the harmonic mean of how much of each boundary lies near the other."""
        ours, theirs = self._length, truth._length
        f = float(ours == theirs)
        if ours and theirs:
            precision, recall = self._boundary.overlap(truth._near) / ours, truth._boundary.overlap(self._near) / theirs
            f = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
        return Comparison(self._inside.overlap(truth._inside), self.area, truth.area, f)

    @cached_property
    def _boundary(self) -> _Patch:
        """Pixels that differ from their neighbour to the right, below, or diagonally between those."""
        mask = self._inside.pixels
        padded = np.asarray(cv2.copyMakeBorder(mask, 0, 1, 0, 1, cv2.BORDER_REPLICATE), np.uint8)
        edges = (mask ^ padded[:-1, 1:]) | (mask ^ padded[1:, :-1]) | (mask ^ padded[1:, 1:])
        return _Patch(self._inside.top, self._inside.left, edges)

    @cached_property
    def _length(self) -> int:
        return int(np.count_nonzero(self._boundary.pixels))

    @cached_property
    def _near(self) -> _Patch:
        radius, edge = math.ceil(_TOLERANCE * math.hypot(*self.size)), self._boundary
        padded = cv2.copyMakeBorder(edge.pixels, radius, radius, radius, radius, cv2.BORDER_CONSTANT)
        return _Patch(edge.top - radius, edge.left - radius, np.asarray(cv2.dilate(padded, _disc(radius)), np.uint8))


@cache
def _disc(radius: int) -> Bytes:
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return (x * x + y * y <= radius * radius).astype(np.uint8)
