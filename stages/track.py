"""A track: one query's masks through a video, and how they came about."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Any, Self

import numpy as np

from sayseg.stages.mask import Mask, Pixels


@dataclass(frozen=True)
class Track:
    size: tuple[int, int]
    length: int
    masks: Mapping[int, Mask]
    """By frame index. A frame that was not examined is left out, which differs from an empty mask."""
    notes: Mapping[str, Any] = field(default_factory=dict)
    """What the step wants a person to know, as JSON: what was heard, the candidates that lost, a vote's count."""
    seeded_at: int | None = None
    """The frame that a propagated track started from."""

    @cached_property
    def keyframe(self) -> int | None:
        """The seed, or else the most confident non-empty mask, ties going to the larger, then the earlier."""
        if self.seeded_at is not None:
            return self.seeded_at
        ranked = [(mask.confidence, area, -index) for index, mask in self.masks.items() if (area := mask.area)]
        return -max(ranked)[2] if ranked else None

    @property
    def found(self) -> bool:
        return self.keyframe is not None

    @property
    def confidence(self) -> float:
        """The keyframe's, or 0 if there is none."""
        return 0.0 if self.keyframe is None else self.masks[self.keyframe].confidence

    def pixels(self, index: int) -> Pixels:
        """Return one frame's mask, blank if the frame was not examined."""
        return self.masks[index].decode() if index in self.masks else np.zeros(self.size, bool)

    def overlap(self, other: Track) -> float:
        """The mean IoU on the frames that both examined, or 1 if there is none."""
        shared = self.masks.keys() & other.masks.keys()
        return fmean(self.masks[index].overlap(other.masks[index]) for index in shared) if shared else 1.0

    def shifted(self, offset: int, length: int) -> Self:
        """Return the track on a stretch of ``length`` frames in which its first frame has the index ``offset``."""
        if (offset, length) == (0, self.length):
            return self
        masks = {index + offset: mask for index, mask in self.masks.items()}
        seeded_at = None if self.seeded_at is None else self.seeded_at + offset
        return replace(self, length=length, masks=masks, seeded_at=seeded_at)

    def to_json(self) -> dict[str, Any]:
        masks = map(self.masks.get, range(self.length))
        return {
            "size": list(self.size),
            "masks": [mask and {"counts": mask.counts, "confidence": mask.confidence} for mask in masks],
            "seeded_at": self.seeded_at,
            "notes": dict(self.notes),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        size = (data["size"][0], data["size"][1])
        masks = {index: Mask(size, **mask) for index, mask in enumerate(data["masks"]) if mask}
        return cls(size, len(data["masks"]), masks, data["notes"], data["seeded_at"])
