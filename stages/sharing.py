"""Dividing a voted track among objects."""

from bisect import bisect_left
from collections.abc import Sequence

import cv2
import numpy as np

from sayseg.stages.mask import Mask
from sayseg.stages.track import Instance, Track


def share_out(outcome: Track, voter: Track) -> tuple[Instance, ...]:
    """Return the voter's objects with masks whose union is the outcome's. An object that gets no pixel is dropped.

    Where the voter shows nothing, its objects count as being where they are on its nearest frame that shows any.
    """
    objects, empty = voter.objects, Mask.empty(outcome.size)
    if len(objects) == 1:
        return (Instance(objects[0].id, objects[0].label, outcome.masks),)
    visible = sorted({index for each in objects for index, mask in each.masks.items() if mask.area})
    shares = {each.id: dict.fromkeys(outcome.masks, empty) for each in objects}
    for index, voted in outcome.masks.items():
        if visible and voted.area:
            source = _nearest(visible, index)
            present = [each for each in objects if each.masks.get(source, empty).area]
            for each, share in zip(present, _divide(voted, [each.masks[source] for each in present]), strict=True):
                shares[each.id][index] = share if share.area else empty
    shared = (Instance(each.id, each.label, shares[each.id]) for each in objects)
    return tuple(each for each in shared if each.keyframe is not None)


def _nearest(ascending: Sequence[int], index: int) -> int:
    after = bisect_left(ascending, index)
    return min(ascending[max(after - 1, 0) : after + 1], key=lambda other: abs(other - index))


def _divide(voted: Mask, claims: Sequence[Mask]) -> list[Mask]:
    """Each claim keeps its voted pixels. A voted pixel that none covers goes to the nearest."""
    owners = np.zeros(voted.size, np.int32)
    for number, claim in enumerate(claims, 1):
        owners[claim.decode()] = number
    # OpenCV numbers the zero pixels from 1, row by row, and gives each pixel the number of the nearest.
    unclaimed = (owners == 0).view(np.uint8)
    _, nearest = cv2.distanceTransformWithLabels(unclaimed, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    owners = owners[owners > 0][np.asarray(nearest, np.intp) - 1]
    pixels = voted.decode()
    return [
        Mask.encode(pixels & (claim.decode() | (owners == number)), voted.confidence)
        for number, claim in enumerate(claims, 1)
    ]
