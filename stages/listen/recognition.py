"""What a recogniser makes of a recording."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from sayseg.stages.arrays import Floats, packed, unpacked


@dataclass(frozen=True)
class Recognition:
    features: Floats
    """(S, E): the encoder's last states."""
    hypotheses: Mapping[str, float]
    """The hypotheses, with their log probabilities, the likeliest first."""

    def to_json(self) -> dict[str, Any]:
        return {"features": packed(self.features), "guesses": dict(self.hypotheses)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(unpacked(data["features"]), data["guesses"])
