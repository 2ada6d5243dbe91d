"""The pictures of an object that SigLIP and the verifier are shown."""

import numpy as np

from sayseg.stages.boxes import Box, grown, slices
from sayseg.stages.mask import Mask
from sayseg.stages.video import Picture

_GREY = 128
_MARGIN = 0.1  # of the box, on each side


def cut_out(picture: Picture, mask: Mask) -> Picture:
    """Return the object alone, centred on a grey square."""
    inside = slices(mask.box)
    height, width = picture[inside].shape[:2]
    side = max(height, width)
    square = np.full((side, side, 3), _GREY, np.uint8)
    middle = square[(side - height) // 2 :, (side - width) // 2 :][:height, :width]
    np.copyto(middle, picture[inside], where=mask.decode()[inside][..., None])
    return square


def with_margin(picture: Picture, box: Box) -> Picture:
    """Return the box with a little of its surroundings, which show what the object holds or stands on."""
    return picture[slices(grown(box, _MARGIN * np.subtract(box[2:], box[:2]), picture.shape[:2]))]


def square_around(picture: Picture, box: Box) -> Picture:
    """Return a square around the object, grey where it leaves the frame. A thin object is not stretched in it."""
    left, top, right, bottom = box
    reach = round((0.5 + _MARGIN) * max(right - left, bottom - top))
    x, y, (height, width) = (left + right) // 2, (top + bottom) // 2, picture.shape[:2]
    inside = picture[max(0, y - reach) : y + reach, max(0, x - reach) : x + reach]
    outside = np.maximum(0, [[reach - y, y + reach - height], [reach - x, x + reach - width], [0, 0]])
    return np.pad(inside, outside, constant_values=_GREY)
