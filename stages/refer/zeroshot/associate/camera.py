"""How the camera moves, and where the video is cut."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import cv2
import numpy as np

from sayseg.stages.boxes import Array
from sayseg.stages.cuts import is_cut
from sayseg.stages.refer.resizing import stretched
from sayseg.stages.step import StepContext
from sayseg.stages.video import Picture, Video

_VERSION = 4
_SIDE = 192
_POINTS = 12  # each way
_AGREEMENT = 0.25  # of the median flow
_MOVED = 1.0  # pixels
_OFTEN = 0.25  # of the frames


@dataclass(frozen=True)
class Camera:
    """Each array has a row for every frame."""

    size: tuple[int, int]
    times: Array
    offsets: Array
    """How far the background has slid since the first frame, across and down, in pixels."""
    shots: Sequence[int]
    """The number of cuts so far."""
    is_erratic: bool = False
    """Whether the background often moved in a way that could not be measured."""

    @classmethod
    def of(cls, context: StepContext) -> Self:
        video = context.video
        steps = context.cache.get_or_compute("videos", ["camera", _VERSION, video.digest], lambda: _steps(video))
        offsets = np.cumsum([step[:2] if step else (0, 0) for step in steps], 0) * video.size[::-1]
        shots = np.cumsum([step is None for step in steps]).tolist()
        is_erratic = np.mean([bool(step and step[2]) for step in steps]) > _OFTEN
        return cls(video.size, np.array(video.times[:-1]), offsets, shots, bool(is_erratic))


def _steps(video: Video) -> list[Any]:
    """Return the background's slide onto each frame, in frame widths and heights, or None at a cut."""
    pictures = video.read(range(len(video.frames)))
    small = (stretched(picture, _SIDE) for picture in pictures)
    return [
        [0, 0, False],
        *(None if is_cut(before, after) else _slide(before, after) for before, after in pairwise(small)),
    ]


def _slide(before: Picture, after: Picture) -> list[Any]:
    """Return the median optical flow of a lattice of points, and whether they moved without agreeing on one."""
    first, second = (cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in (before, after))
    lattice = (np.mgrid[:_POINTS, :_POINTS].reshape(2, -1).T[:, None].astype(np.float32) + 0.5) * (_SIDE / _POINTS)
    moved, followed, _ = cv2.calcOpticalFlowPyrLK(first, second, lattice, lattice.copy(), winSize=(15, 15))
    flows = (moved - lattice)[:, 0]
    median = np.median(flows, 0)
    agrees = (followed[:, 0] == 1) & (np.hypot(*(flows - median).T) < _AGREEMENT * np.hypot(*median))
    if agrees.mean() > 0.5:
        return [*(median / _SIDE).round(5).tolist(), False]
    # On bare ground, or when the camera zooms or swings, the points disagree. It is then taken to be still.
    return [0, 0, bool(np.median(np.hypot(*flows.T)) > _MOVED)]
