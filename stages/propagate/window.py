"""The part of a frame in which an object is looked for."""

from dataclasses import dataclass
from typing import Self

from sayseg.stages.mask import Mask

_MARGIN = 0.2  # of the frame, on each side of the object


@dataclass(frozen=True)
class Window:
    size: tuple[int, int]
    """The frame's."""
    box: tuple[int, int, int, int]

    @classmethod
    def whole(cls, size: tuple[int, int]) -> Self:
        return cls(size, (0, 0, size[1], size[0]))

    @classmethod
    def around(cls, mask: Mask) -> Self:
        """At the frame's edge it is moved inwards, not cut, so that the scale stays steady."""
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
    def part(self) -> tuple[slice, slice]:
        left, top, right, bottom = self.box
        return slice(top, bottom), slice(left, right)

    def holds(self, mask: Mask) -> bool:
        """Whether nothing suggests that the object is elsewhere: it was found, and touches no edge but the frame's."""
        edges = zip(mask.box, self.box, self.whole(self.size).box, strict=True)
        return all(own == last or (mask.area and reached != own) for reached, own, last in edges)
