"""Boxes as arrays. The last axis holds left, top, right and bottom, in pixels."""

import numpy as np
from numpy.typing import NDArray

type Box = tuple[int, int, int, int]
type Array = NDArray[np.float64]


def centre(boxes: Array) -> Array:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def extent(boxes: Array) -> Array:
    """Return widths and heights."""
    return boxes[..., 2:] - boxes[..., :2]


def area(boxes: Array) -> Array:
    return extent(boxes).clip(0).prod(-1)


def intersection(first: Array, second: Array) -> Array:
    """Return the area that boxes share. The two arrays are broadcast against each other."""
    low, high = np.maximum(first[..., :2], second[..., :2]), np.minimum(first[..., 2:], second[..., 2:])
    return (high - low).clip(0).prod(-1)


def iou(first: Array, second: Array) -> Array:
    shared = intersection(first, second)
    return shared / (area(first) + area(second) - shared)


def grown(box: Box, margin: Array, size: tuple[int, int]) -> Box:
    """Return the box with a margin in pixels, across and down, but no larger than a frame of this height and width."""
    left, top = np.maximum(np.array(box[:2]) - margin, 0).round()
    right, bottom = np.minimum(np.array(box[2:]) + margin, size[::-1]).round()
    return int(left), int(top), int(right), int(bottom)


def slices(box: Box) -> tuple[slice, slice]:
    left, top, right, bottom = box
    return slice(top, bottom), slice(left, right)
