"""One object's detections through a video."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sayseg.stages.arrays import Floats
from sayseg.stages.boxes import Array, area, centre
from sayseg.stages.refer.zeroshot.associate.camera import Camera
from sayseg.stages.refer.zeroshot.propose.detection import Detection

_EDGE = 0.01  # of the frame: a box that comes this near is cut off by it


@dataclass(frozen=True, eq=False)
class Tracklet:
    """The detections are in the order of their frames. Each array has a row for each of them."""

    camera: Camera
    examined: Sequence[int]
    """The frames on which it was looked for."""
    detections: Sequence[Detection]
    appearances: Floats
    visibility: Array
    """The share of the box that no other object's box covers."""

    def followed_by(self, later: Tracklet) -> Self:
        appearances = np.concatenate([self.appearances, later.appearances])
        visibility = np.concatenate([self.visibility, later.visibility])
        return type(self)(self.camera, self.examined, [*self.detections, *later.detections], appearances, visibility)

    def without_first(self) -> Self:
        return type(self)(self.camera, self.examined, self.detections[1:], self.appearances[1:], self.visibility[1:])

    def boxes_at(self, times: Array) -> Array:
        """Interpolate between the detections. Before the first and after the last, the box stays where it is."""
        return np.column_stack([np.interp(times, self.times, edge) for edge in self.boxes.T])

    @property
    def is_still(self) -> bool:
        """Whether only one frame was examined, so that nothing is known of its motion."""
        return len(self.examined) == 1

    @cached_property
    def frames(self) -> list[int]:
        return [each.frame for each in self.detections]

    @cached_property
    def times(self) -> Array:
        return self.camera.times[self.frames]

    @cached_property
    def boxes(self) -> Array:
        return np.array([each.box for each in self.detections], float)

    @cached_property
    def path(self) -> Array:
        """The boxes' centres against the background, which takes the camera's motion out."""
        return centre(self.boxes) - self.camera.offsets[self.frames]

    @cached_property
    def scales(self) -> Array:
        """The side of a square with the box's area. Distances are measured in this unit."""
        return np.sqrt(area(self.boxes))

    @cached_property
    def scores(self) -> Array:
        return np.array([each.score for each in self.detections])

    @cached_property
    def is_cut_off(self) -> Array:
        """Whether the box touches the frame's left, top, right and bottom edge."""
        corners = self.boxes / np.tile(self.camera.size[::-1], 2)
        return abs(corners - [0, 0, 1, 1]) < _EDGE

    @cached_property
    def labels(self) -> dict[str, float]:
        """The mean probability of each class, the likeliest first."""
        totals: dict[str, float] = {}
        for each in self.detections:
            for label, probability in each.labels.items():
                totals[label] = totals.get(label, 0) + probability / len(self.detections)
        return dict(sorted(totals.items(), key=lambda item: -item[1]))

    @property
    def label(self) -> str:
        return next(iter(self.labels))

    @cached_property
    def clarity(self) -> Array:
        """From 0 to 1: how well each detection shows the object. The best are sure, unhidden, whole and large."""
        whole = 0.7 ** self.is_cut_off.sum(1)
        return self.scores**4 * self.visibility**2 * whole * np.sqrt(self.scales / self.scales.max())

    @cached_property
    def clearest(self) -> Detection:
        return self.detections[int(self.clarity.argmax())]

    @cached_property
    def appearance(self) -> Array:
        """The mean over the detections, in which the clear ones count most."""
        return np.array(np.average(self.appearances, 0, self.clarity + 1e-3))
