"""The log odds that one tracklet continues another."""

from collections.abc import Sequence

import numpy as np

from sayseg.stages.refer.zeroshot.associate.tracklet import Tracklet
from sayseg.stages.refer.zeroshot.boxes import Array, extent

_NEAR_THE_END = 4  # detections, which give the velocity and the size there
_JITTER = 0.15  # of a box's centre, in the object's own size
_SWERVE = 0.4  # the error of a known velocity, as a share of the video's pace
_RESIZING = 0.15  # the usual change in the logarithm of a box's height
_JUMP = -3.0  # the log odds of coming back anywhere at all
_COLOURS, _SAME_COLOURS = 14.0, 0.22
_GAP = 1.0
_BASE = 0.0
_DOUBT = 3.0


def affinity(ended: Sequence[Tracklet], starting: Sequence[Tracklet], gaps: Array, pace: float) -> Array:
    """Return a row for each ended tracklet. ``gaps`` counts the examined frames since each has ended."""
    doubts = [np.array([1 - each.scores.mean() for each in group]) for group in (ended, starting)]
    base = _BASE - _GAP * np.log(gaps)[:, None] - _DOUBT * np.add.outer(*doubts)
    return base + _by_colours(ended, starting) + _by_motion(ended, starting, pace)


def _by_colours(ended: Sequence[Tracklet], starting: Sequence[Tracklet]) -> Array:
    """Colours count for less if an object was never seen clearly."""
    first, second = (np.array([each.appearance for each in group]) for group in (ended, starting))
    distances = (first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * first @ second.T
    seen = [np.array([each.visibility.max() for each in group]) for group in (ended, starting)]
    return _COLOURS * (_SAME_COLOURS - distances) * np.minimum.outer(*seen)


def _by_motion(ended: Sequence[Tracklet], starting: Sequence[Tracklet], pace: float) -> Array:
    """Compare the place and size that the motion predicts with those of an object that could be anywhere."""
    ends = [_end(each, slice(-_NEAR_THE_END, None), -1) for each in ended]
    starts = [_end(each, slice(_NEAR_THE_END), 0) for each in starting]
    time, shot, place, velocity, known, scale, height = (np.array(each)[:, None] for each in zip(*ends))
    time2, shot2, place2, velocity2, known2, scale2, height2 = (np.array(each)[None] for each in zip(*starts))
    elapsed = time2 - time
    mean_velocity = (velocity + velocity2) / np.maximum(known + known2, 1)[..., None]
    miss = np.linalg.norm(place + mean_velocity * elapsed[..., None] - place2, axis=2)
    spread = np.maximum(scale, scale2) * (_JITTER + pace * elapsed * np.where(known + known2, _SWERVE, 0.8))
    camera = ended[0].camera
    by_place = np.log(np.prod(camera.size) / (2 * np.pi * spread**2)).clip(0, 4) - 3 * np.log1p((miss / spread) ** 2 / 4)
    by_size = -1.5 * np.log1p((np.log(height / height2) / _RESIZING) ** 2 / 2)
    return np.where(shot == shot2, np.logaddexp(by_place + by_size, _JUMP), _JUMP / 2)


def _end(tracklet: Tracklet, near: slice, last: int):
    times, path = tracklet.times[near], tracklet.path[near]
    known = len(times) > 1
    velocity = (path[-1] - path[0]) / (times[-1] - times[0]) if known else np.zeros(2)
    height = np.median(extent(tracklet.boxes[near])[:, 1])
    shot = tracklet.camera.shots[tracklet.frames[last]]
    return tracklet.times[last], shot, tracklet.path[last], velocity, int(known), tracklet.scales[near].mean(), height
