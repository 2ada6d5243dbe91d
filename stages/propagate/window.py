"""The search window: the crop of a frame in which a tracker looks for its object."""

from dataclasses import dataclass
from typing import Self

from sayseg.stages import boxes
from sayseg.stages.mask import Mask

_MARGIN = 0.2  # of the frame, on each side of the object


@dataclass(frozen=True)
class Window:
    size: tuple[int, int]  # the frame's height and width
    box: tuple[int, int, int, int]  # left, top, right, bottom

    @classmethod
    def whole(cls, size: tuple[int, int]) -> Self:
        return cls(size, (0, 0, size[1], size[0]))

    @classmethod
    def around(cls, mask: Mask) -> Self:
        """At the frame's edge it is moved inwards, not clipped, so that the scale stays steady."""
        if not mask.area:
            return cls.whole(mask.size)
        spans = []
        for low, high, length in zip(mask.box[:2], mask.box[2:], mask.size[::-1], strict=True):
            extent = min(length, high - low + 2 * round(_MARGIN * length))
            start = min(max(0, (low + high - extent) // 2), length - extent)
            spans.append((start, start + extent))
        (left, right), (top, bottom) = spans
        return cls(mask.size, (left, top, right, bottom))

    @property
    def slices(self) -> tuple[slice, slice]:
        return boxes.slices(self.box)

    def contains(self, mask: Mask) -> bool:
        """Whether nothing suggests that the object is elsewhere: it was found, and touches no edge but the frame's."""
        edges = zip(mask.box, self.box, self.whole(self.size).box, strict=True)
        return all(edge == of_frame or (mask.area and edge != of_mask) for of_mask, edge, of_frame in edges)
