"""One frame's mask, run-length encoded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco

Pixels = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Mask:
    """A mask in COCO's compressed run-length form, with a confidence from 0 to 1."""

    size: tuple[int, int]
    counts: str
    confidence: float

    @classmethod
    def encode(cls, pixels: Pixels, confidence: float) -> Self:
        counts = coco.encode(np.asfortranarray(pixels).view(np.uint8))["counts"].decode()
        return cls((pixels.shape[0], pixels.shape[1]), counts, round(float(confidence), 6))

    @classmethod
    def empty(cls, size: tuple[int, int], confidence: float = 0.0) -> Self:
        return cls.encode(np.zeros(size, bool, order="F"), confidence)

    @classmethod
    def union(cls, size: tuple[int, int], masks: Sequence[Self]) -> Self:
        """Return the pixels that are in any of the masks, with the highest confidence among them."""
        if len(masks) <= 1:
            return masks[0] if masks else cls.empty(size)
        counts = coco.merge([mask._rle for mask in masks])["counts"].decode()
        return cls(size, counts, max(mask.confidence for mask in masks))

    def decode(self) -> Pixels:
        return coco.decode(self._rle).view(bool)

    def overlap(self, other: Mask) -> float:
        """Intersection over union, which is 1 for two empty masks."""
        return 1.0 if self.counts == other.counts else float(coco.iou([self._rle], [other._rle], [0])[0, 0])

    def box_overlap(self, other: Mask) -> float:
        """Intersection over union of the two masks' boxes."""
        return float(coco.iou(coco.toBbox([self._rle]), coco.toBbox([other._rle]), [0])[0, 0])

    @property
    def area(self) -> int:
        return int(coco.area(self._rle))

    @property
    def box(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom; the last two lie just outside the mask."""
        left, top, width, height = map(int, coco.toBbox(self._rle))
        return left, top, left + width, top + height

    @property
    def _rle(self) -> Any:
        return {"size": self.size, "counts": self.counts}
