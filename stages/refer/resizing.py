"""Pictures at the size that a network takes."""

import cv2
import numpy as np

from sayseg.stages.video import Picture


def stretched(picture: Picture, side: int) -> Picture:
    """Return the picture as a square of this side."""
    method = cv2.INTER_AREA if min(picture.shape[:2]) > side else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(picture, (side, side), interpolation=method), np.uint8)
