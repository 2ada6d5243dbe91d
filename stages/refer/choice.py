"""Choosing one object among the proposals of all the examined frames."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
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
_WHOLE = 3.0  # for the logarithm of the area: an object seeds best where most of it shows
_SHARED = 0.3  # of the smaller outline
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
        self.presence = max(min(self._presence(reading.meaning), _SURE) + reading.log_odds for reading in readings)
        """Above 0 if the object seems to be there."""

    @cached_property
    def likeness(self) -> float:
        return self._likeness(self._readings[0].meaning)

    def made(self, background: Callable[[], Sequence[Point]]) -> tuple[dict[int, Mask], dict[str, Any]]:
        """Return the best object's masks, on the frames where it fits nearly as well as on its best, and notes.

        Its confidence on the best frame to track from is its share among all the objects, and is lower elsewhere.
        """
        lineups, chains = self.cast.lineups, self.cast.chains
        tables = [*map(self._scores, self._readings)]
        scores = {index: np.logaddexp.reduce([table[index] for table in tables]) for index in lineups}
        totals = np.array([self._total(chain, scores, background) for chain in chains])
        shares, chain = np.exp(totals - np.logaddexp.reduce(totals)), chains[int(totals.argmax())]
        places = {index: _best_outline(lineups[index], scores[index], place) for index, place in chain.items()}
        fits = {index: scores[index][place] for index, place in places.items()}
        merits = {
            n: fit + _WHOLE * lineups[n].size[places[n]]
            for n, fit in fits.items()
            if fit > max(fits.values()) - _NEARLY
        }
        keyframe = max(merits, key=merits.__getitem__)
        reading = self._readings[int(np.argmax([table[keyframe][places[keyframe]] for table in tables]))]
        masks = {}
        for n, merit in merits.items():
            confidence = shares.max() * math.exp(merit - merits[keyframe])
            masks[n] = self._mask(reading.meaning, lineups[n], scores[n], places[n], confidence)
        seen = {other[keyframe]: share for share, other in zip(shares, chains, strict=True) if keyframe in other}
        seen[places[keyframe]] = seen.pop(chain[keyframe])
        ranked = [(lineups[keyframe].proposals[n], seen[n]) for n in sorted(seen, key=lambda n: -seen[n])[:_CANDIDATES]]
        candidates = [{"label": p.label, "box": [*p.mask.box], "confidence": round(float(s), 3)} for p, s in ranked]
        return masks, ({"heard": reading.heard} if reading.heard else {}) | {"candidates": candidates}

    def _likeness(self, meaning: Meaning) -> float:
        each = (float(likeness(meaning, lineup, self._embed).max()) for lineup in self.cast.lineups.values())
        return max(each, default=-math.inf)

    def _presence(self, meaning: Meaning) -> float:
        if not (lineups := self.cast.lineups.values()):
            return -math.inf
        if not self.cast.labelled:
            return self._likeness(meaning) - LEAST_LIKENESS
        if not meaning.sentence.names_something:
            return _SURE
        return max(float(presence(meaning, lineup, self._embed).max()) for lineup in lineups)

    def _scores(self, reading: Reading) -> dict[int, Any]:
        """Log odds of the reading together with each proposal."""
        scores = {}
        for index, lineup in self.cast.lineups.items():
            cues = picking_cues(reading.meaning, lineup, self._embed)
            if self.cast.labelled:
                scores[index] = weighed(cues, WEIGHTS)
            else:
                scores[index] = weighed(cues, _UNLABELLED) + 2 * likeness(reading.meaning, lineup, self._embed)
        return {index: each + reading.log_odds for index, each in scores.items()}

    def _total(self, chain: Chain, scores: Mapping[int, Any], background: Callable[[], Sequence[Point]]) -> float:
        total = _SOFTNESS * np.logaddexp.reduce([scores[index][place] / _SOFTNESS for index, place in chain.items()])
        if len(chain) > 1 and (motion := self._readings[0].meaning.sentence.motion):
            lineups, path = self.cast.lineups, background()
            at = {n: np.subtract((lineups[n].x[place], lineups[n].y[place]), path[n]) for n, place in chain.items()}
            # Across a gap it may have left, and come back from anywhere.
            steps = [
                at[n] - at[m] for m, n in pairwise(at) if self.cast.frames[bisect_left(self.cast.frames, n) - 1] == m
            ]
            total += _MOTION * fits_motion(motion, steps)
        return total

    def _mask(self, meaning: Meaning, lineup: Lineup, scores: Any, place: int, confidence: float) -> Mask:
        """A plural takes in the others of its kind: as many as it says, or those that fit nearly as well."""
        count, own = meaning.sentence.count, lineup.proposals[place].mask
        fitting = lineup.of_kind(meaning.sentence.kind) * (count or scores > scores[place] - _NEARLY)
        others = [n for n in np.argsort(-scores) if fitting[n] and n != place][: count and count - 1]
        pixels = reduce(np.logical_or, (lineup.proposals[n].mask.decode() for n in others), own.decode())
        return Mask.encode(pixels, max(confidence, 1e-6))


def _best_outline(lineup: Lineup, scores: Any, place: int) -> int:
    """The detector may box an object and its parts too, and a chain may have followed a part."""
    same = np.equal(lineup.labels, lineup.labels[place]) & (lineup.nesting[place] > _SHARED)
    return int(np.where(same, scores, -np.inf).argmax())
