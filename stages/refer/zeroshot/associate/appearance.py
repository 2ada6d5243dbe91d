"""A cheap description of how a detection looks, for telling objects apart."""

from itertools import product

import cv2
import numpy as np

from sayseg.stages.arrays import Floats
from sayseg.stages.boxes import Box, grown, slices
from sayseg.stages.video import Picture

STRIPES = 4
_ROWS, _COLUMNS = 6 * STRIPES, 16
_PALETTE = np.array([*product([15, 50, 95, 150, 220], [108, 128, 148, 168], [103, 128, 153])])  # in OpenCV's Lab
_SOFTNESS = np.array([25, 8, 8])
_SURROUNDINGS = 0.6  # of the box's width, on each side


def appearance(picture: Picture, box: Box) -> Floats:
    """Return the colour histograms of the box's horizontal stripes, as one vector of unit length.

    Pixels count less near the box's sides, and if their colour is common beside the box. Those are often background.
    """
    inside = _palette_shares(picture[slices(box)]) * np.hanning(_COLUMNS)[:, None]
    wider = grown(box, np.array([_SURROUNDINGS * (box[2] - box[0]), 0]), picture.shape[:2])
    beside = _palette_shares(picture[slices(wider)])[:, [0, 1, -2, -1]].mean((0, 1))
    overall = inside.sum((0, 1)) / inside.sum()
    histograms = (inside * overall / (overall + beside + 1e-4)).reshape(STRIPES, -1, len(_PALETTE)).sum(1)
    return np.sqrt(histograms / histograms.sum(1, keepdims=True) / STRIPES).ravel().astype(np.float32)


def _palette_shares(crop: Picture) -> np.ndarray:
    """Share each pixel of a small copy of the crop among the nearest colours of the palette."""
    lab = cv2.cvtColor(cv2.resize(crop, (_COLUMNS, _ROWS), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2Lab)
    distances = (((lab[..., None, :] - _PALETTE) / _SOFTNESS) ** 2).sum(-1)
    weights = np.exp((distances.min(-1, keepdims=True) - distances) / 2)
    return weights / weights.sum(-1, keepdims=True)
