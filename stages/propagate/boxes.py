"""Where one box can get to. A box is left, top, right and bottom, in pixels."""

import math
from collections.abc import Sequence

Box = Sequence[float]


def diagonal(box: Box) -> float:
    return math.dist(box[:2], box[2:])


def shift(before: Box, after: Box) -> tuple[float, float]:
    """Return how far the centre has moved to the right, and down."""
    return (after[0] + after[2] - before[0] - before[2]) / 2, (after[1] + after[3] - before[1] - before[3]) / 2


def grown(box: Box, margin: float) -> Box:
    return box[0] - margin, box[1] - margin, box[2] + margin, box[3] + margin


def swept(box: Box, right: float, down: float) -> Box:
    """Return the box around everything that this one passes over when it moves so far."""
    return box[0] + min(right, 0), box[1] + min(down, 0), box[2] + max(right, 0), box[3] + max(down, 0)


def contains(outer: Box, inner: Box) -> bool:
    return outer[0] <= inner[0] and outer[1] <= inner[1] and inner[2] <= outer[2] and inner[3] <= outer[3]


def intersects(first: Box, second: Box) -> bool:
    return first[0] < second[2] and second[0] < first[2] and first[1] < second[3] and second[1] < first[3]
