"""An object that a sentence might mean."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from sayseg.stages.arrays import Floats, packed, unpacked
from sayseg.stages.mask import Mask

Embedding = Floats


@dataclass(frozen=True)
class Proposal:
    mask: Mask
    """Its confidence is the IoU that the segmenter expects."""
    label: str
    certainty: float
    """The detector's probability for the label."""
    views: Embedding
    """(2, D), unit length: the object alone, and its box cut from the frame."""

    def to_json(self) -> dict[str, Any]:
        return {
            "size": list(self.mask.size),
            "counts": self.mask.counts,
            "quality": self.mask.confidence,
            "label": self.label,
            "certainty": self.certainty,
            "views": packed(self.views)["data"],
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        mask = Mask((data["size"][0], data["size"][1]), data["counts"], data["quality"])
        views = unpacked({"shape": (2, -1), "data": data["views"]})
        return cls(mask, data["label"], data["certainty"], views)
