"""When an object leaves the picture or comes into it, and on which side."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sayseg.stages.boxes import extent
from sayseg.stages.refer.zeroshot.associate.tracklet import Tracklet

_LOOK_BACK = 3  # detections, which give the speed
_NEAR = 0.8  # of the object's size: the widest strip between it and an edge that it is about to cross
_TOUCHING = 0.15
_SOON = 2.5  # gaps between examined frames


@dataclass(frozen=True)
class Crossing:
    """The object is not detected for a while after one detection, or before it."""

    time: float
    """Of that detection."""
    side: int
    """The edge that it is nearest to crossing: 0 to 3 for left, top, right and bottom."""
    delay: float
    """The seconds between that detection and being wholly out of view. It is infinite if it just vanishes."""
    is_at_edge: bool
    """Whether that detection touches that edge, which most of the others keep away from."""
    unseen: Sequence[int]
    """The examined frames without it. There are none if the video ends, or starts, with the object at an edge."""


def exits(tracklet: Tracklet) -> list[Crossing]:
    return [*_crossings(tracklet, slice(None))]


def entries(tracklet: Tracklet) -> list[Crossing]:
    """An entry is an exit with time reversed. The earliest comes first."""
    return [*_crossings(tracklet, slice(None, None, -1))][::-1]


def frames_out_of_view(tracklet: Tracklet) -> set[int]:
    """Return the examined frames on which it has surely left or not yet entered, or that are of another shot."""
    camera = tracklet.camera
    shots = {camera.shots[frame] for frame in tracklet.frames}
    frames = {frame for frame in tracklet.examined if camera.shots[frame] not in shots}
    crossings = exits(tracklet) + entries(tracklet)
    too_near = {
        frame for each in crossings for frame in each.unseen if abs(camera.times[frame] - each.time) < each.delay
    }
    return frames | {frame for each in crossings for frame in each.unseen} - too_near


def _crossings(tracklet: Tracklet, order: slice) -> Iterator[Crossing]:
    examined, times, boxes, scales = (
        tracklet.examined[order],
        tracklet.times[order],
        tracklet.boxes[order],
        tracklet.scales[order],
    )
    places = {frame: place for place, frame in enumerate(examined)}
    seen = [places[frame] for frame in tracklet.frames[order]]
    height, width = tracklet.camera.size
    # How far the box's trailing edge is from the frame's left, top, right and bottom edge.
    remaining = np.column_stack([boxes[:, 2:], [width, height] - boxes[:, :2]])
    strips = remaining - np.tile(extent(boxes), 2)
    usual_strips = np.median(strips, 0)
    for n, (place, next_place) in enumerate(pairwise([*seen, len(examined)])):
        unseen, nearest = examined[place + 1 : next_place], int(strips[n].argmin())
        is_at_edge = strips[n, nearest] < _TOUCHING * scales[n] < usual_strips[nearest] / 2
        if not unseen and not (is_at_edge and next_place == len(examined)):
            continue
        earlier = max(0, n - _LOOK_BACK)
        speeds = (remaining[earlier] - remaining[n]) / max(abs(times[n] - times[earlier]), 1e-6)
        delays = np.where((speeds > 0) & (strips[n] < _NEAR * scales[n]), remaining[n] / speeds.clip(1e-6), np.inf)
        if unseen and delays.min() < _SOON * abs(tracklet.camera.times[unseen[0]] - times[n]):
            yield Crossing(times[n], int(delays.argmin()), delays.min(), is_at_edge, unseen)
        else:
            yield Crossing(times[n], nearest, math.inf, is_at_edge, unseen)
