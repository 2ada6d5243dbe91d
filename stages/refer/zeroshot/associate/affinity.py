"""The log odds that one tracklet continues another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sayseg.stages.boxes import Array, extent
from sayseg.stages.refer.zeroshot.associate.tracklet import Tracklet

_NEAR_THE_END = 4  # detections, which give the velocity and the size there
_JITTER = 0.2  # of a box's centre, in the object's own size
_SWERVE, _UNKNOWN_WAY = 0.45, 0.8  # the error of a velocity and of having none, as shares of the video's pace
_RESIZING = 0.2  # the usual change in the logarithm of a box's height
_BEST_PLACE = 4.0  # the most that being in the right place counts for
_JUMP = -3.0  # for coming back anywhere at all
_AFTER_A_CUT = _RETURN = -1.5
_SAME_COLOURS = 0.2  # the squared distance between two appearances that gives even odds
_COLOUR_WEIGHT = 13.0
_DOUBT_WEIGHT = 3.0


class _End(NamedTuple):
    """Where tracklets stop or start. Each array has a row for each tracklet."""

    time: Array
    shot: Array
    place: Array
    velocity: Array
    has_velocity: Array
    scale: Array
    height: Array


def affinity(ended: Sequence[Tracklet], starting: Sequence[Tracklet], gaps: Array, pace: float) -> Array:
    """Return a row for each ended tracklet. ``gaps`` counts the examined frames since each has ended."""
    doubts = [np.array([1 - each.scores.mean() for each in group]) for group in (ended, starting)]
    by_way = np.maximum(_by_motion(ended, starting, pace) - np.log(gaps)[:, None], _by_return(ended, starting, gaps))
    return by_way + _by_colours(ended, starting) - _DOUBT_WEIGHT * np.add.outer(*doubts)


def _by_return(ended: Sequence[Tracklet], starting: Sequence[Tracklet], gaps: Array) -> Array:
    """An object that has left through an edge may come back through it, however much later."""
    left_by = np.array([each.is_cut_off[-1] & ~each.is_cut_off.all(0) for each in ended])
    came_by = np.array([each.is_cut_off[0] & ~each.is_cut_off.all(0) for each in starting])
    return np.where((left_by @ came_by.T) & (gaps > 1)[:, None], _RETURN, -np.inf)


def _by_colours(ended: Sequence[Tracklet], starting: Sequence[Tracklet]) -> Array:
    """Colours count for less if an object was never seen clearly."""
    first, second = (np.array([each.appearance for each in group]) for group in (ended, starting))
    distances = (first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * first @ second.T
    seen = [np.array([each.visibility.max() for each in group]) for group in (ended, starting)]
    return _COLOUR_WEIGHT * (_SAME_COLOURS - distances) * np.minimum.outer(*seen)


def _by_motion(ended: Sequence[Tracklet], starting: Sequence[Tracklet], pace: float) -> Array:
    """Compare the place and size that the motion predicts with those of an object that could be anywhere.

    The errors have Student's t distribution, because objects do turn and boxes do jump.
    """
    before = _End(*(column[:, None] for column in _ends(ended, slice(-_NEAR_THE_END, None), -1)))
    after = _ends(starting, slice(_NEAR_THE_END), 0)
    elapsed = after.time - before.time
    velocities = before.has_velocity + after.has_velocity
    velocity = (before.velocity + after.velocity) / np.maximum(velocities, 1)[..., None]
    miss = np.linalg.norm(before.place + velocity * elapsed[..., None] - after.place, axis=2)
    drift = pace * elapsed * np.where(velocities, _SWERVE, _UNKNOWN_WAY)
    spread = np.maximum(before.scale, after.scale) * (_JITTER + drift)
    precision = np.log(np.prod(ended[0].camera.size) / (2 * np.pi * spread**2)).clip(0, _BEST_PLACE)
    by_place = precision - 3 * np.log1p((miss / spread) ** 2 / 4)
    by_size = -1.5 * np.log1p((np.log(before.height / after.height) / _RESIZING) ** 2 / 2)
    return np.where(before.shot == after.shot, np.logaddexp(by_place + by_size, _JUMP), _AFTER_A_CUT)


def _ends(tracklets: Sequence[Tracklet], near: slice, outermost: int) -> _End:
    rows = []
    for each in tracklets:
        times, path = each.times[near], each.path[near]
        has_velocity = times[-1] > times[0]
        velocity = (path[-1] - path[0]) / (times[-1] - times[0]) if has_velocity else np.zeros(2)
        shot = each.camera.shots[each.frames[outermost]]
        size = each.scales[near].mean(), extent(each.boxes[near])[:, 1].mean()
        rows.append((times[outermost], shot, path[outermost], velocity, int(has_velocity), *size))
    return _End(*map(np.array, zip(*rows, strict=True)))
