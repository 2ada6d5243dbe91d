"""The results of scoring. Every figure is from 0 to 100."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from statistics import fmean
from typing import Any, Self

import numpy as np

from sayseg.eval.metrics import Comparison

_NAMES = "J", "F", "J_recall", "F_recall", "J_decay", "F_decay"


@dataclass(frozen=True)
class Score:
    j: float
    f: float
    j_recall: float
    f_recall: float
    """The share of frames above 0.5."""
    j_decay: float
    f_decay: float
    """The first quarter of the frames less the last."""

    @classmethod
    def over(cls, frames: Sequence[Comparison]) -> Self:
        values = np.array([[frame.j, frame.f] for frame in frames])
        _, second, _, fourth, _ = (np.linspace(1, len(frames), 5) + 1e-10).round().astype(int)  # quarters share an end
        decay = values[:second].mean(0) - values[fourth - 1 :].mean(0)
        return cls(*(100 * np.concatenate([values.mean(0), (values > 0.5).mean(0), decay])).tolist())

    @classmethod
    def mean(cls, scores: Iterable[Score]) -> Self:
        return cls(*map(fmean, zip(*map(astuple, scores), strict=True)))

    @property
    def jf(self) -> float:
        return (self.j + self.f) / 2

    def to_json(self) -> dict[str, Any]:
        return {"J&F": self.jf, **{name: getattr(self, name.lower()) for name in _NAMES}}


@dataclass(frozen=True)
class Scores(Score):
    protocol: str
    expressions: Mapping[tuple[str, str], Score]
    """By video and id."""
    others: Mapping[str, float] = field(default_factory=dict)
    """The protocol's own figures, by name."""

    def to_json(self) -> dict[str, Any]:
        return {"protocol": self.protocol, **super().to_json(), **self.others, "expressions": len(self.expressions)}

    def rows(self) -> list[dict[str, Any]]:
        return [{"video": video, "id": id_, **score.to_json()} for (video, id_), score in self.expressions.items()]
