"""A track: one query's masks through a video, and how they came about."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import groupby
from statistics import fmean
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sayseg.errors import InputError
from sayseg.stages.mask import Mask, Pixels

UNLABELLED = "object"
MAX_OBJECTS = 100
"""Of one query."""

# Format 1 of tracks files and cache entries had neither key. This is its whole migration.
_NEW_IN_FORMAT_2 = {"objects": (), "probability": None}


@dataclass(frozen=True)
class Instance:
    """One object of a track."""

    id: int
    """From 1. An object keeps its id from step to step."""
    label: str
    masks: Mapping[int, Mask]
    """By frame index. An empty mask says that the object is not there. A frame that is left out says nothing."""
    seeded_at: int | None = None
    """The frame that it is tracked from, if a step has chosen one."""

    @cached_property
    def keyframe(self) -> int | None:
        return _keyframe(self.masks, self.seeded_at)


@dataclass(frozen=True)
class Track:
    size: tuple[int, int]
    length: int
    masks: Mapping[int, Mask]
    """The union of the objects, by frame index. A frame that was not examined is left out."""
    notes: Mapping[str, Any] = field(default_factory=dict)
    """What the step wants a person to know, as JSON: what was heard, the candidates that lost, a vote's count."""
    seeded_at: int | None = None
    """The frame that a propagated track started from. With several objects, it is the first object's."""
    instances: Sequence[Instance] = ()
    """The objects, if the step tells them apart."""
    probability: float | None = None
    """The calibrated chance that this answer is right, if the step knows it."""

    @classmethod
    def of_objects(
        cls,
        size: tuple[int, int],
        length: int,
        objects: Sequence[Instance],
        examined: Iterable[int],
        notes: Mapping[str, Any] | None = None,
        probability: float | None = None,
    ) -> Self:
        """Return the track whose mask, on each examined frame, is the union of these objects."""
        masks = {
            index: Mask.union(size, [each.masks[index] for each in objects if index in each.masks])
            for index in examined
        }
        seeded_at = objects[0].seeded_at if objects else None
        return cls(size, length, masks, notes or {}, seeded_at, tuple(objects), probability)

    @cached_property
    def objects(self) -> Sequence[Instance]:
        """Those that were found. A step that does not tell objects apart has found one, or none."""
        instances = self.instances or [Instance(1, UNLABELLED, self.masks, self.seeded_at)]
        return [each for each in instances if each.keyframe is not None]

    @cached_property
    def keyframe(self) -> int | None:
        return _keyframe(self.masks, self.seeded_at)

    @property
    def found(self) -> bool:
        return self.keyframe is not None

    @property
    def confidence(self) -> float:
        """The probability. Without one it is the confidence of the keyframe's mask, or 0 if there is no keyframe."""
        if self.probability is not None:
            return self.probability
        return 0.0 if self.keyframe is None else self.masks[self.keyframe].confidence

    def pixels(self, index: int) -> Pixels:
        """Return one frame's mask, blank if the frame was not examined."""
        return self.masks[index].decode() if index in self.masks else np.zeros(self.size, bool)

    def to_array(self) -> NDArray[np.bool_]:
        """Decode all the masks, as (frames, height, width)."""
        masks = np.empty((self.length, *self.size), bool)
        for index in range(self.length):
            masks[index] = self.pixels(index)
        return masks

    def overlap(self, other: Track) -> float:
        """The mean IoU on the frames that both examined, or 1 if there is none."""
        shared = self.masks.keys() & other.masks.keys()
        return fmean(self.masks[index].overlap(other.masks[index]) for index in shared) if shared else 1.0

    def shifted(self, offset: int, length: int) -> Track:
        """Return the track on a stretch of ``length`` frames in which its first frame has the index ``offset``."""
        if (offset, length) == (0, self.length):
            return self
        instances = tuple(_shifted(each, offset) for each in self.instances)
        return replace(_shifted(self, offset), length=length, instances=instances)

    def to_json(self) -> dict[str, Any]:
        masks = map(self.masks.get, range(self.length))
        objects = [
            {"id": each.id, "label": each.label, "seeded_at": each.seeded_at, "spans": _spans(each.masks, self.masks)}
            for each in self.instances
        ]
        return {
            "size": list(self.size),
            "masks": [mask and _mask_to_json(mask) for mask in masks],
            "seeded_at": self.seeded_at,
            "notes": dict(self.notes),
            "objects": objects,
            "probability": self.probability,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        data = {**_NEW_IN_FORMAT_2, **data}
        size = (data["size"][0], data["size"][1])
        masks = {index: Mask(size, **mask) for index, mask in enumerate(data["masks"]) if mask}
        instances = tuple(
            Instance(each["id"], each["label"], _from_spans(each["spans"], masks, size), each["seeded_at"])
            for each in data["objects"]
        )
        return cls(size, len(data["masks"]), masks, data["notes"], data["seeded_at"], instances, data["probability"])


def require_few_objects(count: int) -> None:
    if count > MAX_OBJECTS:
        raise InputError(
            f"it means {count:,} objects, over the limit of {MAX_OBJECTS} for one query: "
            "describe fewer, or take a part of the video with --start and --end"
        )


def _keyframe(masks: Mapping[int, Mask], seeded_at: int | None) -> int | None:
    """The seed, or else the most confident non-empty mask, ties going to the larger, then the earlier."""
    if seeded_at is not None:
        return seeded_at
    ranked = [(mask.confidence, area, -index) for index, mask in masks.items() if (area := mask.area)]
    return -max(ranked)[2] if ranked else None


def _shifted[T: (Track, Instance)](masked: T, offset: int) -> T:
    masks = {index + offset: mask for index, mask in masked.masks.items()}
    return replace(masked, masks=masks, seeded_at=None if masked.seeded_at is None else masked.seeded_at + offset)


def _mask_to_json(mask: Mask) -> dict[str, Any]:
    return {"counts": mask.counts, "confidence": mask.confidence}


def _spans(masks: Mapping[int, Mask], union: Mapping[int, Mask]) -> list[dict[str, Any]]:
    """Store an object's masks as what differs from the union's, once for each span of frames on which that is the same.

    So a lone object takes one span, and so does a long absence.
    """

    def differences(index: int) -> dict[str, Any]:
        shared = _mask_to_json(union[index]) if index in union else {}
        return {key: value for key, value in _mask_to_json(masks[index]).items() if value != shared.get(key)}

    spans = []
    # Consecutive frames all lie equally far from their places in the sorted list.
    for (_, own), group in groupby(enumerate(sorted(masks)), lambda pair: (pair[1] - pair[0], differences(pair[1]))):
        indices = [index for _, index in group]
        spans.append({"frames": [indices[0], indices[-1]], **own})
    return spans


def _from_spans(spans: Sequence[Any], union: Mapping[int, Mask], size: tuple[int, int]) -> dict[int, Mask]:
    shared_mask = cache(partial(Mask, size))  # the frames of an absence hold one empty mask between them
    masks = {}
    for span in spans:
        first, last = span["frames"]
        for index in range(first, last + 1):
            counts = span["counts"] if "counts" in span else union[index].counts
            confidence = span["confidence"] if "confidence" in span else union[index].confidence
            masks[index] = shared_mask(counts, confidence)
    return masks
