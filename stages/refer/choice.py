"""Choosing among proposals: a weighted sum of cues, on one scale for all frames."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sayseg.stages.mask import Mask
from sayseg.stages.refer.phrases import Embed
from sayseg.stages.refer.proposal import Embedding, Proposal
from sayseg.stages.refer.sentence import Sentence
from sayseg.stages.track import Track
from sayseg.stages.video import Video

# Log odds for each unit of a cue, from benchmarks/fit_cues.py.
WEIGHTS = {
    "alone": 22.0,
    "in context": 22.0,
    "head alone": 14.0,
    "head in context": 11.0,
    "label": 14.0,
    "certainty": 3.5,
    "size": 0.73,
    "central": 0.45,
    "side": 6.8,
    "height": 8.0,
    "middle": 4.5,
    "depth": 5.0,
    "stated size": 0.97,
}
_CANDIDATES = 5


@dataclass(frozen=True)
class Meaning:
    """What is compared with proposals: embeddings of the sentence and of its opening noun phrase, and its places."""

    whole: Embedding
    head: Embedding
    places: frozenset[str] = frozenset()

    @classmethod
    def of(cls, sentence: Sentence, whole: Embedding, embed: Embed) -> Self:
        return cls(whole, whole if sentence.head == sentence.text else embed(sentence.head), sentence.places)


@dataclass(frozen=True)
class Reading:
    """One way to understand a query. A recording may have several."""

    meaning: Meaning
    heard: str | None = None
    log_probability: float = 0.0


def cues(meaning: Meaning, proposal: Proposal, embed: Embed) -> dict[str, float]:
    """Measure how a proposal fits a sentence. Positions run from -0.5 to 0.5 across the frame."""
    height, width = proposal.mask.size
    left, top, right, bottom = proposal.mask.box
    x, y = (left + right) / (2 * width) - 0.5, (top + bottom) / (2 * height) - 0.5
    size = math.log(proposal.mask.area / (height * width))
    whole, head = proposal.views @ meaning.whole, proposal.views @ meaning.head

    def asked(place: str, opposite: str = "") -> int:
        return (place in meaning.places) - (opposite in meaning.places)

    return {
        "alone": float(whole[0]),
        "in context": float(whole[1]),
        "head alone": float(head[0]),
        "head in context": float(head[1]),
        "label": float(embed(proposal.label) @ meaning.head),
        "certainty": math.log(proposal.certainty),
        "size": size,
        "central": -math.hypot(x, y) * (not meaning.places),
        "side": asked("right", "left") * x,
        "height": asked("bottom", "top") * y,
        "middle": asked("middle") * -abs(x),
        "depth": asked("near", "far") * (bottom / height - 0.5),
        "stated size": (asked("large", "small") + asked("near", "far") / 2) * (size + 3),
    }


class Choice:
    """One query's best proposal in each frame it has been shown.

    A proposal's odds are summed over the readings, so what is in the picture helps to tell "girl" from "pearl".
    """

    def __init__(self, readings: Sequence[Reading], embed: Embed) -> None:
        self._readings, self._embed = readings, embed
        self._ranked: dict[int, list[tuple[float, str, Mask]]] = {}
        self._totals: dict[int, float] = {}
        self._heard: dict[int, str | None] = {}

    def consider(self, index: int, proposals: Sequence[Proposal]) -> None:
        table = np.array([[self._score(r, proposal) for proposal in proposals] for r in self._readings])
        scores = np.logaddexp.reduce(table, 0)
        scored = [(score, p.label, p.mask) for score, p in zip(scores.tolist(), proposals, strict=True)]
        self._ranked[index] = sorted(scored, key=lambda entry: -entry[0])[:_CANDIDATES]
        self._totals[index] = float(np.logaddexp.reduce(scores))
        if proposals:
            self._heard[index] = self._readings[int(table[:, scores.argmax()].argmax())].heard

    def track(self, video: Video) -> Track:
        """A confidence is the best proposal's share among its frame's rivals, lowered as a score falls short of it."""
        masks = dict.fromkeys(self._ranked, Mask.empty(video.size))
        heard, notes = self._readings[0].heard, {}
        if winners := {index: ranked[0] for index, ranked in self._ranked.items() if ranked}:
            keyframe = max(winners, key=lambda index: winners[index][0])
            total, heard = self._totals[keyframe], self._heard[keyframe]
            for index, (score, _, mask) in winners.items():
                masks[index] = replace(mask, confidence=round(math.exp(score - total), 6))
            notes["candidates"] = [
                {"label": label, "box": list(mask.box), "confidence": round(math.exp(score - total), 3)}
                for score, label, mask in self._ranked[keyframe]
            ]
        return Track(video.size, len(video.frames), masks, {"heard": heard, **notes} if heard else notes)

    def _score(self, reading: Reading, proposal: Proposal) -> float:
        measured = cues(reading.meaning, proposal, self._embed)
        return reading.log_probability + sum(weight * measured[name] for name, weight in WEIGHTS.items())
