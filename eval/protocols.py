"""How the scores of frames become the score of a run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from sayseg.eval.metrics import Pixels, contour_accuracy, region_similarity


@dataclass(frozen=True)
class Score:
    """From 0 to 100."""

    j: float
    f: float

    @property
    def jf(self) -> float:
        return (self.j + self.f) / 2


@dataclass(frozen=True)
class Scores(Score):
    protocol: str
    expressions: Mapping[tuple[str, str], Score]
    """By video and id."""

    def to_json(self) -> dict[str, Any]:
        return {
            "protocol": self.protocol,
            "J&F": self.jf,
            "J": self.j,
            "F": self.f,
            "expressions": len(self.expressions),
        }


def score_frames(pairs: Iterable[tuple[Pixels, Pixels]]) -> Score:
    """Average over one object's frames, each given as its predicted and its true mask."""
    j, f = zip(*((region_similarity(*pair), contour_accuracy(*pair)) for pair in pairs), strict=True)
    return Score(100 * fmean(j), 100 * fmean(f))


def by_expression(expressions: Mapping[tuple[str, str], Score]) -> Scores:
    """The protocol ``expression``: every frame counts, nothing is matched, and each expression weighs the same."""
    scores = expressions.values()
    return Scores(fmean(score.j for score in scores), fmean(score.f for score in scores), "expression", expressions)
