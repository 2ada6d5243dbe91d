"""Where an object can be, given where it was last seen and how it moved."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from sayseg.stages.mask import Mask
from sayseg.stages.propagate import boxes
from sayseg.stages.propagate.boxes import Box

# These are shares of the frame's diagonal. Speeds are per frame, because a folder of frames does not tell its rate.
_UNKNOWN_SPEED = 0.05
_WANDERING = 0.01  # how far from its course a hidden object may get on each frame,
_MOST_WANDERING = 0.1  # and in all
_EDGE = 0.005  # a mask may stop this short of the edge that its object touches

_SMOOTHING = 0.7  # the share of the velocity, the speed and the extent that is kept from frame to frame
_SPEED_MARGIN = 2  # the visible part of an object that is going behind something moves at half its speed
_HEADING = 0.5  # the cosine of the widest angle at which an object counts as heading for an edge


@dataclass(frozen=True)
class Motion:
    size: tuple[int, int]
    """The frame's height and width."""
    index: int
    """The frame on which the object was last seen."""
    box: Box
    extent: float
    """The diagonal of its box, or of a recent one if that was larger."""
    speed: float
    """Likewise, the highest of its recent speeds."""
    velocity: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def starting_at(cls, index: int, mask: Mask) -> Self:
        return cls(mask.size, index, mask.box, boxes.diagonal(mask.box), _UNKNOWN_SPEED * math.hypot(*mask.size))

    def moved_to(self, index: int, box: Box) -> Self:
        right, down = (each / abs(index - self.index) for each in boxes.shift(self.box, box))
        return replace(
            self,
            index=index,
            box=box,
            extent=max(boxes.diagonal(box), _SMOOTHING * self.extent),
            speed=max(math.hypot(right, down), _SMOOTHING * self.speed),
            velocity=(_smoothed(self.velocity[0], right), _smoothed(self.velocity[1], down)),
        )

    def reach(self, index: int) -> Box:
        """Return the region that the object must touch on that frame: around its course, if it went straight on."""
        frames = abs(index - self.index)
        course = boxes.swept(self.box, *(_SPEED_MARGIN * frames * each for each in self.velocity))
        return boxes.grown(course, self.extent + _SPEED_MARGIN * self.speed + self._wandering(frames))

    def furthest_in(self, frames: int) -> float:
        """Return how far the object can get in so many frames, in any direction."""
        return frames * _SPEED_MARGIN * self.speed + self._wandering(frames)

    def continues_to(self, index: int, box: Box) -> bool:
        """Whether that box is on the very next frame, and no further away than one frame's movement."""
        return abs(index - self.index) == 1 and boxes.intersects(boxes.grown(self.box, self.speed), box)

    def is_leaving(self) -> bool:
        """Whether the object is heading for an edge of the frame, and gets there by the next frame.

        Touching an edge is not enough: a person whose legs are out of the picture touches one all the time.
        """
        right, down = self.velocity
        towards_edges = zip((-right, -down, right, down), self._distances_to_edges(self.box), strict=True)
        return any(speed >= max(distance, _HEADING * math.hypot(right, down)) for speed, distance in towards_edges)

    def is_reversed_by(self, before: Box, after: Box) -> bool:
        """Whether the move from one box to the other goes against the object's last direction, or is none at all."""
        return math.sumprod(boxes.shift(before, after), self.velocity) <= 0

    def is_at_edge(self, box: Box) -> bool:
        return min(self._distances_to_edges(box)) <= 0

    def _distances_to_edges(self, box: Box) -> Sequence[float]:
        left, top, right, bottom = boxes.grown(box, _EDGE * math.hypot(*self.size))
        return left, top, self.size[1] - right, self.size[0] - bottom

    def _wandering(self, frames: int) -> float:
        return min(frames * _WANDERING, _MOST_WANDERING) * math.hypot(*self.size)


def _smoothed(old: float, new: float) -> float:
    return _SMOOTHING * old + (1 - _SMOOTHING) * new


def parts_within(mask: Mask, regions: Sequence[Box]) -> Mask:
    """Return the mask without its connected parts that touch none of the regions."""
    if any(boxes.contains(region, mask.box) for region in regions):
        return mask
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(np.ascontiguousarray(mask.decode(), np.uint8))
    parts = [(left, top, left + width, top + height) for left, top, width, height, _ in statistics[1:]]
    is_kept = [False, *(any(boxes.intersects(region, part) for region in regions) for part in parts)]
    return mask if all(is_kept[1:]) else Mask.encode(np.array(is_kept)[np.asarray(labels, np.int32)], mask.confidence)
