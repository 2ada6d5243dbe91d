"""An object that a sentence might mean."""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sayseg.stages.mask import Mask

Embedding = NDArray[np.float32]


@dataclass(frozen=True)
class Proposal:
    mask: Mask
    """Its confidence is the IoU that the segmenter expects."""
    label: str
    certainty: float
    """The detector's probability for the label."""
    views: Embedding
    """(2, D), unit length: the object alone, and the object in its blurred surroundings."""

    def to_json(self) -> dict[str, Any]:
        return {
            "size": list(self.mask.size),
            "counts": self.mask.counts,
            "quality": self.mask.confidence,
            "label": self.label,
            "certainty": self.certainty,
            "views": b64encode(self.views.astype("<f2").tobytes()).decode(),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        mask = Mask((data["size"][0], data["size"][1]), data["counts"], data["quality"])
        views = np.frombuffer(b64decode(data["views"]), "<f2").astype(np.float32).reshape(2, -1)
        return cls(mask, data["label"], data["certainty"], views)
