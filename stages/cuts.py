"""Scene cuts: whether two frames belong to different shots."""

from typing import cast

import cv2

from sayseg.stages.colours import colour_histogram, colour_similarity
from sayseg.stages.video import Picture

_THUMBNAIL = 48, 36  # width and height
_SAME_COLOURS = 0.87  # colour similarity
_SAME_LAYOUT = 0.7  # normalised cross-correlation


def is_cut(before: Picture, after: Picture) -> bool:
    """Whether both the colours and the layout change. The frames may be a few apart, and in either order.

    A pan keeps the colours, and a change of exposure keeps the layout, so neither is a cut. A cut between two views
    that have the same colours is missed.
    """
    first, second = thumbnail(before), thumbnail(after)
    if colour_similarity(colour_histogram(first), colour_histogram(second)) >= _SAME_COLOURS:
        return False
    return max(_match_of_centre(first, second), _match_of_centre(second, first)) < _SAME_LAYOUT


def thumbnail(picture: Picture) -> Picture:
    """Return all that ``is_cut`` needs of a frame. It may be passed in the frame's place."""
    stride = max(1, min(picture.shape[:2]) // (4 * _THUMBNAIL[1]))  # a large frame costs no more than a small one
    return cast(Picture, cv2.resize(picture[::stride, ::stride], _THUMBNAIL, interpolation=cv2.INTER_AREA))


def _match_of_centre(source: Picture, target: Picture) -> float:
    """How well the middle of one thumbnail matches the other, at the best shift. A blank one matches nothing."""
    width, height = _THUMBNAIL
    centre = source[height // 4 : -height // 4, width // 4 : -width // 4]
    if centre.std(axis=(0, 1)).max() < 1:
        return 0.0
    return float(cv2.matchTemplate(target, centre, cv2.TM_CCOEFF_NORMED).max())
