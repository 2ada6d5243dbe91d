"""How an object moves against the background."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from sayseg.stages.video import Video

Point = Sequence[float]
"""Across and down, in frame widths and heights."""

_SIDE = 192
_WAYS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}
_CLEAR = 0.15  # of the frame: a shorter way may be the outline's or the camera's error


def background_path(video: Video) -> list[Point]:
    """Return how far the background has slid on each frame: the median flow of a lattice of points, summed."""
    pictures = video.read(range(len(video.frames)))
    greys = (
        cv2.cvtColor(cv2.resize(p, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY) for p in pictures
    )
    lattice = (np.mgrid[:12, :12].reshape(2, -1, 1).T.reshape(-1, 1, 2).astype(np.float32) + 0.5) * (_SIDE / 12)
    steps = [np.zeros(2)]
    for before, after in pairwise(greys):
        moved, followed, _ = cv2.calcOpticalFlowPyrLK(before, after, lattice, lattice.copy(), winSize=(15, 15))
        step = np.median(flows := (moved - lattice)[:, 0], 0)
        # On bare ground, or when the exposure changes, the points disagree. The camera is then taken to be still.
        agree = (followed[:, 0] == 1) & (np.hypot(*(flows - step).T) < 0.25 * np.hypot(*step))
        steps.append(step / _SIDE if agree.mean() > 0.5 else steps[0])
    return np.cumsum(steps, 0).round(4).tolist()


def fits_motion(motion: str, steps: Sequence[np.ndarray]) -> float:
    """From -1 to 1: how well an object that takes these steps over the background does what the sentence says."""
    if not steps:
        return 0.0
    path = np.cumsum([np.zeros(2), *steps], 0)
    if motion in _WAYS:
        return float(np.tanh(path[-1] @ _WAYS[motion] / _CLEAR))
    return float(2 * np.tanh(np.hypot(*np.ptp(path, 0)) / _CLEAR) - 1) * (1 if motion == "moving" else -1)
