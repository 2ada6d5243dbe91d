"""Which frames the detector examines: a few a second, and more where objects are quick enough to be confused."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from sayseg.stages.boxes import Array, area, iou
from sayseg.stages.refer.zeroshot.associate.camera import Camera
from sayseg.stages.refer.zeroshot.propose.detection import Detection

_SHORTEST_GAP = 0.12  # seconds: one that is no longer than this is not halved
_CERTAIN = 0.98
_MINOR = 1 / 16  # of the area of the largest box
_SAME_PLACE = 0.3  # IoU


def evenly_spread(length: int, every: int, at_least: int) -> list[int]:
    """Return the first and last frame, and others between them that are at most ``every`` frames apart."""
    count = min(length, max(at_least, math.ceil((length - 1) / every) + 1))
    return np.linspace(0, length - 1, count).round().astype(int).tolist()


def refined(frames: Sequence[int], camera: Camera, detect: Callable[[int], Sequence[Detection]]) -> list[int]:
    """Halve each gap between the frames for as long as it is unclear which object is which across it."""

    def between(before: int, after: int) -> list[int]:
        if after - before < 2 or camera.times[after] - camera.times[before] <= _SHORTEST_GAP:
            return []
        is_cut = camera.shots[before] != camera.shots[after]
        if not is_cut and not _is_unclear(*(_major_boxes(detect(frame), camera) for frame in (before, after))):
            return []
        middle = (before + after) // 2
        return [*between(before, middle), middle, *between(middle, after)]

    return sorted([*frames, *(frame for gap in pairwise(frames) for frame in between(*gap))])


def _major_boxes(detections: Sequence[Detection], camera: Camera) -> Array:
    """Return the boxes against the background, without the doubtful and the tiny, which come and go."""
    certain = [each.box - np.tile(camera.offsets[each.frame], 2) for each in detections if each.score > _CERTAIN]
    boxes = np.reshape(certain, (-1, 4))
    return boxes[area(boxes) > _MINOR * area(boxes).max(initial=0)]


def _is_unclear(before: Array, after: Array) -> bool:
    """Whether an object has come or gone, or one of several has moved off its place."""
    if len(before) == len(after) <= 1:
        return False
    matches = iou(before[:, None], after) > _SAME_PLACE
    return not (matches.any(0).all() and matches.any(1).all())
