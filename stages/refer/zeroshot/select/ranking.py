"""Scoring the candidates for one phrase. Each costlier cue is computed only for those that could still be chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from sayseg.stages.boxes import Array
from sayseg.stages.refer.zeroshot.associate.tracklet import Tracklet
from sayseg.stages.refer.zeroshot.description import Direction, Phrase, Predicate
from sayseg.stages.refer.zeroshot.kinds import Kind
from sayseg.stages.refer.zeroshot.select import geometry, weights
from sayseg.stages.refer.zeroshot.select.geometry import Resolve
from sayseg.stages.refer.zeroshot.select.looks import Looks, Wording
from sayseg.stages.refer.zeroshot.select.weights import Cues, weighed

# How far behind the last one that is wanted, in log odds, a candidate may be, and how many such are kept.
_FOR_SIGLIP = 6.5, 15
_FOR_THE_VERIFIER = 2.5, 2
_DOUBTFUL = 3.0
# People mostly speak of a picture's subject, which is large. In a video, objects come nearer and go away, so one that
# is smaller than the largest by no more than this logarithm is as likely to be meant.
_SAME_SCENE = 0.5
_RIVALRY = 2.5  # a candidate that is this far behind another counts as half a rival
_NESTED = 0.8  # a second box on one object, or on a group, is no rival
_GLIMPSE = 5  # detections: a tracklet with fewer is often a stray piece of another


@dataclass(frozen=True)
class Ranking:
    tracklets: Sequence[Tracklet]
    cues: Cues

    @property
    def scores(self) -> Array:
        return np.zeros(len(self.tracklets)) + weighed(self.cues, weights.CHOICE)

    def cue(self, name: str) -> Array:
        return np.zeros(len(self.tracklets)) + self.cues.get(name, 0)

    def plus(self, cues: Cues) -> Self:
        return type(self)(self.tracklets, self.cues | cues)

    def only(self, places: Sequence[int] | NDArray[np.intp]) -> Self:
        kept = np.asarray(places, int)
        return type(self)([self.tracklets[n] for n in kept], {name: self.cue(name)[kept] for name in self.cues})

    def are_real(self) -> NDArray[np.bool_]:
        """Whether the detector's evidence for each is nearly as good as for the best."""
        scores = weighed(self.cues, weights.DETECTION)
        return scores > scores.max() - _DOUBTFUL

    def leaders(self, count: int, behind: float, most: int) -> Self:
        """Return the best ``count`` candidates, and up to ``most`` more that are not far behind them."""
        scores = self.scores
        order = np.argsort(-scores, kind="stable")
        least = scores[order[:count][-1]] - behind
        return self.only([n for n in order[: count + most] if scores[n] >= least])


def by_detector(phrase: Phrase, kind: Kind, tracklets: Sequence[Tracklet]) -> Ranking:
    """Rank by the cues that need no further network."""
    is_labelled = not tracklets[0].clearest.mask
    # Without a class, size would only favour walls and lawns.
    sizes = np.log([np.median(each.scales) for each in tracklets]) * is_labelled
    is_sized = any(
        each.rank or each.predicate == Predicate.SMALL or each.direction == Direction.FAR for each in phrase.clauses
    )
    relative_sizes, is_still = sizes - sizes.max(), tracklets[0].is_still
    comes_or_goes = any(each.predicate in (Predicate.ENTERS, Predicate.LEAVES) for each in phrase.clauses)
    cues = {
        "class": np.array(
            [sum(each.labels.get(label, 0) for label in kind.labels) / each.scores.mean() for each in tracklets]
        ),
        "score": logit(np.array([np.quantile(each.scores, 0.75) for each in tracklets]).clip(max=0.998)),
        "size": relative_sizes,
        "subject": (relative_sizes if is_still else 2 * np.minimum(relative_sizes + _SAME_SCENE, 0)) * (not is_sized),
        "seen": np.log([len(each.frames) / len(each.examined) for each in tracklets]) * (not comes_or_goes),
        "fleeting": np.log([min(1, len(each.frames) / min(_GLIMPSE, len(each.examined) / 2)) for each in tracklets]),
    }
    return Ranking(tracklets, cues | geometry.event_cues(phrase, tracklets))


def by_siglip(ranking: Ranking, phrase: Phrase, wording: Wording, looks: Looks) -> Ranking:
    if not wording.says_more_than_a_label:
        return ranking
    ranking = (
        ranking.leaders(phrase.count, *_FOR_SIGLIP) if phrase.count else ranking.only(ranking.are_real().nonzero()[0])
    )
    return ranking.plus(looks.cues(wording, ranking.tracklets))


def by_comparison(ranking: Ranking, phrase: Phrase, resolve: Resolve) -> Ranking:
    inside = geometry.overlaps(ranking.tracklets)
    scores = weighed(
        {name: ranking.cue(name) for name in ranking.cues if name not in ("size", "subject")}, weights.CHOICE
    )
    rivals = expit(1.5 * (scores[None] - scores[:, None] + _RIVALRY)) * (np.maximum(inside, inside.T) < _NESTED)
    return ranking.plus(geometry.comparison_cues(phrase, ranking.tracklets, rivals, resolve))


def by_verifier(ranking: Ranking, phrase: Phrase, wording: Wording, looks: Looks) -> Ranking:
    if not looks.verifier or not wording.says_more_than_a_label or not phrase.text:
        return ranking
    if phrase.count:
        ranking = ranking.leaders(phrase.count, *_FOR_THE_VERIFIER)
    return ranking.plus({"verifier": looks.verified(wording, ranking.tracklets)})
