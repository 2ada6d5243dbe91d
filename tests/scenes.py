"""Generated scenes in which objects cross, hide, leave and return."""

import cv2
import numpy as np


def scenery(seed, height, width):
    """A smooth random background around a colour of its own."""
    draw = np.random.default_rng(seed)
    coarse = draw.uniform(50, 200, 3) + draw.normal(0, 15, (height // 8, width // 8, 1))
    return cv2.resize(coarse.clip(0, 255).astype(np.uint8), (width, height))
