"""J and F, as defined for DAVIS (Perazzi et al. 2016)."""

import math
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.bool_]

_TOLERANCE = 0.008  # of the picture's diagonal


def region_similarity(predicted: Pixels, truth: Pixels) -> float:
    """J: intersection over union, and 1 for two empty masks."""
    union = np.count_nonzero(predicted | truth)
    return float(np.count_nonzero(predicted & truth) / union) if union else 1.0


def contour_accuracy(predicted: Pixels, truth: Pixels) -> float:
    """F: the harmonic mean of how much of each boundary lies near the other."""
    radius = math.ceil(_TOLERANCE * math.hypot(*truth.shape))
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(predicted | truth).view(np.uint8))
    # Boundaries lie within a pixel of the masks, so the rest of the picture cannot count.
    window = np.s_[max(0, top - 1) : top + height + 1, max(0, left - 1) : left + width + 1]
    ours, theirs = _boundary(predicted[window]), _boundary(truth[window])
    if not ours.any() or not theirs.any():
        return float(ours.any() == theirs.any())
    precision, recall = _share_near(ours, theirs, radius), _share_near(theirs, ours, radius)
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def _boundary(mask: Pixels) -> Pixels:
    """Pixels that differ from their neighbour to the right, below, or diagonally between those."""
    padded = np.pad(mask, (0, 1), "edge")
    return np.ascontiguousarray((mask != padded[:-1, 1:]) | (mask != padded[1:, :-1]) | (mask != padded[1:, 1:]))


def _share_near(boundary: Pixels, other: Pixels, radius: int) -> float:
    near = cv2.dilate(other.view(np.uint8), _disc(radius))
    return float(np.count_nonzero(near[boundary]) / np.count_nonzero(boundary))


@cache
def _disc(radius: int) -> NDArray[np.uint8]:
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return (x * x + y * y <= radius * radius).astype(np.uint8)
