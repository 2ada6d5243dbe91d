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
from sayseg.stages.refer.zeroshot.association import Tracklet
from sayseg.stages.refer.zeroshot.cues import WEIGHTS, Meaning, picking_cues, weighed
from sayseg.stages.refer.zeroshot.frame_proposals import FrameProposals
from sayseg.stages.refer.zeroshot.motion import Point, fits_motion
from sayseg.stages.refer.zeroshot.phrases import Embed
from sayseg.stages.refer.zeroshot.presence import LEAST_LIKENESS, likeness, presence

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
class Interpretation:
    """One way to understand a query. A recording may have several."""

    meaning: Meaning
    heard: str | None = None
    log_odds: float = 0.0
    """Against the likeliest reading."""


@dataclass(frozen=True)
class Candidates:
    """The proposals of the examined frames, and which are one object. It is the same for every query."""

    frames: Sequence[int]
    by_frame: Mapping[int, FrameProposals]
    """Of the frames that have any."""
    tracklets: Sequence[Tracklet]
    labelled: bool


class Choice:
    """A proposal's odds are summed over the readings, so what is in the picture helps to tell "girl" from "pearl"."""

    def __init__(self, interpretations: Sequence[Interpretation], candidates: Candidates, embed: Embed) -> None:
        self._interpretations, self.candidates, self._embed = interpretations, candidates, embed
        self.presence = max(
            min(self._presence(interpretation.meaning), _SURE) + interpretation.log_odds
            for interpretation in interpretations
        )
        """Above 0 if the object seems to be there."""

    @cached_property
    def likeness(self) -> float:
        return self._likeness(self._interpretations[0].meaning)

    def made(self, background: Callable[[], Sequence[Point]]) -> tuple[dict[int, Mask], dict[str, Any]]:
        """Return the best object's masks, on the frames where it fits nearly as well as on its best, and notes.

        Its confidence on the best frame to track from is its share among all the objects, and is lower elsewhere.
        """
        by_frame, tracklets = self.candidates.by_frame, self.candidates.tracklets
        tables = [*map(self._scores, self._interpretations)]
        scores = {index: np.logaddexp.reduce([table[index] for table in tables]) for index in by_frame}
        totals = np.array([self._total(tracklet, scores, background) for tracklet in tracklets])
        shares, tracklet = np.exp(totals - np.logaddexp.reduce(totals)), tracklets[int(totals.argmax())]
        places = {index: _best_outline(by_frame[index], scores[index], place) for index, place in tracklet.items()}
        fits = {index: scores[index][place] for index, place in places.items()}
        merits = {
            n: fit + _WHOLE * by_frame[n].size[places[n]]
            for n, fit in fits.items()
            if fit > max(fits.values()) - _NEARLY
        }
        keyframe = max(merits, key=merits.__getitem__)
        interpretation = self._interpretations[int(np.argmax([table[keyframe][places[keyframe]] for table in tables]))]
        masks = {}
        for n, merit in merits.items():
            confidence = shares.max() * math.exp(merit - merits[keyframe])
            masks[n] = self._mask(interpretation.meaning, by_frame[n], scores[n], places[n], confidence)
        seen = {other[keyframe]: share for share, other in zip(shares, tracklets, strict=True) if keyframe in other}
        seen[places[keyframe]] = seen.pop(tracklet[keyframe])
        ranked = [(by_frame[keyframe].items[n], seen[n]) for n in sorted(seen, key=lambda n: -seen[n])[:_CANDIDATES]]
        listed = [{"label": p.label, "box": [*p.mask.box], "confidence": round(float(s), 3)} for p, s in ranked]
        return masks, ({"heard": interpretation.heard} if interpretation.heard else {}) | {"candidates": listed}

    def _likeness(self, meaning: Meaning) -> float:
        by_frame = self.candidates.by_frame.values()
        return max((float(likeness(meaning, each, self._embed).max()) for each in by_frame), default=-math.inf)

    def _presence(self, meaning: Meaning) -> float:
        if not (by_frame := self.candidates.by_frame.values()):
            return -math.inf
        if not self.candidates.labelled:
            return self._likeness(meaning) - LEAST_LIKENESS
        if not meaning.sentence.names_something:
            return _SURE
        return max(float(presence(meaning, proposals, self._embed).max()) for proposals in by_frame)

    def _scores(self, interpretation: Interpretation) -> dict[int, Any]:
        """Log odds of the reading together with each proposal."""
        meaning, scores = interpretation.meaning, {}
        for index, proposals in self.candidates.by_frame.items():
            cues = picking_cues(meaning, proposals, self._embed)
            if self.candidates.labelled:
                scores[index] = weighed(cues, WEIGHTS)
            else:
                scores[index] = weighed(cues, _UNLABELLED) + 2 * likeness(meaning, proposals, self._embed)
        return {index: each + interpretation.log_odds for index, each in scores.items()}

    def _total(self, tracklet: Tracklet, scores: Mapping[int, Any], background: Callable[[], Sequence[Point]]) -> float:
        total = _SOFTNESS * np.logaddexp.reduce([scores[index][place] / _SOFTNESS for index, place in tracklet.items()])
        if len(tracklet) > 1 and (motion := self._interpretations[0].meaning.sentence.motion):
            frames, by_frame, path = self.candidates.frames, self.candidates.by_frame, background()
            at = {n: np.subtract((by_frame[n].x[own], by_frame[n].y[own]), path[n]) for n, own in tracklet.items()}
            # Across a gap it may have left, and come back from anywhere.
            steps = [at[n] - at[m] for m, n in pairwise(at) if frames[bisect_left(frames, n) - 1] == m]
            total += _MOTION * fits_motion(motion, steps)
        return float(total)

    def _mask(self, meaning: Meaning, proposals: FrameProposals, scores: Any, place: int, confidence: float) -> Mask:
        """A plural takes in the others of its kind: as many as it says, or those that fit nearly as well."""
        count, own = meaning.sentence.count, proposals.items[place].mask
        fitting = proposals.of_kind(meaning.sentence.kind) * (count or scores > scores[place] - _NEARLY)
        others = [n for n in np.argsort(-scores) if fitting[n] and n != place][: count and count - 1]
        pixels = reduce(np.logical_or, (proposals.items[n].mask.decode() for n in others), own.decode())
        return Mask.encode(pixels, max(confidence, 1e-6))


def _best_outline(proposals: FrameProposals, scores: Any, place: int) -> int:
    """The detector may box an object and its parts too, and a tracklet may have followed a part."""
    same = np.equal(proposals.labels, proposals.labels[place]) & (proposals.nesting[place] > _SHARED)
    return int(np.where(same, scores, -np.inf).argmax())
