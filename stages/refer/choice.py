"""Choosing one object among the proposals of all the examined frames."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from sayseg.stages.mask import Mask
from sayseg.stages.refer.cues import WEIGHTS, Meaning, picking_cues, weighed
from sayseg.stages.refer.lineup import Lineup
from sayseg.stages.refer.linking import Chain
from sayseg.stages.refer.motion import Point, fits_motion
from sayseg.stages.refer.phrases import Embed
from sayseg.stages.refer.presence import LEAST_LIKENESS, likeness, presence

# Without labels, these would only favour walls and lawns for their size.
_UNLABELLED = WEIGHTS | dict.fromkeys(("label", "kind", "family", "typical", "certainty", "size", "odd size"), 0)
_CANDIDATES = 5
_SOFTNESS = 3  # an object that is seen e times as often may score this much lower
_MOTION = 3.0
_NEARLY = 4.0  # a score this close to the best still fits
_SURE = 3.0  # more presence than this does not make up for a less likely hearing


@dataclass(frozen=True)
class Reading:
    """One way to understand a query. A recording may have several."""

    meaning: Meaning
    heard: str | None = None
    log_odds: float = 0.0
    """Against the likeliest reading."""


@dataclass(frozen=True)
class Cast:
    """The proposals of the examined frames, and which are one object. It is the same for every query."""

    frames: Sequence[int]
    lineups: Mapping[int, Lineup]
    """Of the frames that have any."""
    chains: Sequence[Chain]
    labelled: bool


class Choice:
    """A proposal's odds are summed over the readings, so what is in the picture helps to tell "girl" from "pearl"."""

    def __init__(self, readings: Sequence[Reading], cast: Cast, embed: Embed) -> None:
        self._readings, self.cast, self._embed = readings, cast, embed
        self._presences = [self._presence(reading.meaning) for reading in readings]
        odds = [reading.log_odds for reading in readings]
        self.presence: float = max(np.minimum(self._presences, _SURE) + odds)
        """Above 0 if the object seems to be there."""
        self.likeness = max(
            (float(likeness(readings[0].meaning, lineup, embed).max()) for lineup in cast.lineups.values()),
            default=-math.inf,
        )

    def made(self, background: Callable[[], Sequence[Point]]) -> tuple[dict[int, Mask], dict[str, Any]]:
        """Return the best object's masks, on the frames where it fits nearly as well as on its best, and notes.

        Its confidence there is its share among all the objects, and lower on the other frames.
        """
        lineups, chains = self.cast.lineups, self.cast.chains
        tables = [self._scores(*pair) for pair in zip(self._readings, self._presences, strict=True)]
        scores = {index: np.logaddexp.reduce([table[index] for table in tables]) for index in lineups}
        totals = np.array([self._total(chain, scores, background) for chain in chains])
        shares, chain = np.exp(totals - np.logaddexp.reduce(totals)), chains[int(totals.argmax())]
        keyframe = max(chain, key=lambda index: scores[index][chain[index]])
        reading = self._readings[int(np.argmax([table[keyframe][chain[keyframe]] for table in tables]))]
        masks = {
            index: self._mask(reading.meaning, lineups[index], scores[index], place, shares.max() * math.exp(-behind))
            for index, place in chain.items()
            if (behind := scores[keyframe][chain[keyframe]] - scores[index][place]) < _NEARLY
        }
        seen = [(share, chain[keyframe]) for share, chain in zip(shares, chains, strict=True) if keyframe in chain]
        ranked = [(lineups[keyframe].proposals[place], share) for share, place in sorted(seen)[::-1][:_CANDIDATES]]
        candidates = [
            {"label": p.label, "box": [*p.mask.box], "confidence": round(float(share), 3)} for p, share in ranked
        ]
        return masks, ({"heard": reading.heard} if reading.heard else {}) | {"candidates": candidates}

    def _presence(self, meaning: Meaning) -> float:
        if not (lineups := self.cast.lineups.values()):
            return -math.inf
        if not self.cast.labelled:
            return max(float(likeness(meaning, lineup, self._embed).max()) for lineup in lineups) - LEAST_LIKENESS
        if not meaning.sentence.names_something:
            return _SURE
        return max(float(presence(meaning, lineup, self._embed).max()) for lineup in lineups)

    def _scores(self, reading: Reading, present: float) -> dict[int, Any]:
        """Log odds of the reading together with each proposal."""
        scores = {}
        for index, lineup in self.cast.lineups.items():
            cues = picking_cues(reading.meaning, lineup, self._embed)
            if self.cast.labelled:
                scores[index] = weighed(cues, WEIGHTS)
            else:
                scores[index] = weighed(cues, _UNLABELLED) + 2 * likeness(reading.meaning, lineup, self._embed)
        offset = reading.log_odds - np.logaddexp(0, -present) - np.logaddexp.reduce(np.concatenate([*scores.values()]))
        return {index: each + offset for index, each in scores.items()}

    def _total(self, chain: Chain, scores: Mapping[int, Any], background: Callable[[], Sequence[Point]]) -> float:
        total = _SOFTNESS * np.logaddexp.reduce([scores[index][place] / _SOFTNESS for index, place in chain.items()])
        if len(chain) > 1 and (motion := self._readings[0].meaning.sentence.motion):
            lineups = self.cast.lineups
            centres = {index: (lineups[index].x[place], lineups[index].y[place]) for index, place in chain.items()}
            total += _MOTION * fits_motion(motion, centres, background())
        return total

    def _mask(self, meaning: Meaning, lineup: Lineup, scores: Any, place: int, confidence: float) -> Mask:
        """A plural takes in the others of its kind: as many as it says, or those that fit nearly as well."""
        count, own = meaning.sentence.count, lineup.proposals[place].mask
        fitting = lineup.of_kind(meaning.sentence.kind) * (count or scores > scores[place] - _NEARLY)
        others = [n for n in np.argsort(-scores) if fitting[n] and n != place][: count and count - 1]
        pixels = reduce(np.logical_or, (lineup.proposals[n].mask.decode() for n in others), own.decode())
        return Mask.encode(pixels, max(confidence, 1e-6))
