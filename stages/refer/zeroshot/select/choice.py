"""How sure an answer is: whether the thing is there at all, and whether the right ones were chosen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from sayseg.stages.boxes import Array
from sayseg.stages.refer.zeroshot.associate.tracklet import Tracklet
from sayseg.stages.refer.zeroshot.description import Phrase
from sayseg.stages.refer.zeroshot.kinds import Kind
from sayseg.stages.refer.zeroshot.select import geometry, weights
from sayseg.stages.refer.zeroshot.select.ranking import Ranking
from sayseg.stages.refer.zeroshot.select.weights import Cues, weighed

_LOOKS = "cut-out", "box", "noun", "typical", "verifier"
_COMPARISONS = "foremost", "rank", "first or last", "flanked", "relation", "beside"
# When all that fit are wanted, a candidate that is this far behind the best, in log odds, has even odds.
_TOLERANCE = {_LOOKS: 3.0, _COMPARISONS: 1.0}
_DOUBTFUL = 2.4
_SHARPNESS = 2.0
_DUPLICATE = 0.7  # of each one's box lies in the other's
_MOST_LEAD = 5.0


@dataclass(frozen=True)
class Choice:
    """The candidates that a phrase means, if it means any."""

    phrase: Phrase
    kind: Kind
    ranking: Ranking

    @cached_property
    def shares(self) -> Array:
        """Each candidate's probability of being meant, given that something is."""
        if self.phrase.count is None:
            return self._memberships()
        scores, count = self.ranking.scores, self.phrase.count
        if count == 1:
            return softmax(scores)
        ordered = np.sort(np.append(scores, scores.min() - _MOST_LEAD))[::-1]
        return expit(scores - ordered[: count + 1][-2:].mean())

    @cached_property
    def places(self) -> list[int]:
        """Of the chosen candidates in the ranking, the best first. There is at least one."""
        order = np.argsort(-self.shares, kind="stable").tolist()
        return order[: self.phrase.count or max(1, (self.shares > 0.5).sum())]

    @property
    def tracklets(self) -> list[Tracklet]:
        return [self.ranking.tracklets[place] for place in self.places]

    @cached_property
    def presence_cues(self) -> Cues:
        """Unlike a choice, this compares the best candidate with no other."""
        best = {name: self.ranking.cue(name)[self.places[0]] for name in self.ranking.cues}
        is_verified = "verifier" in best
        return {
            "base": 1,
            "score": best["score"],
            "smallness": min(best["size"] + 1, 0),  # the networks guess at what is tiny
            "other class": (1 - best["class"]) * self.kind.is_certain,
            "events": best["events"],
            # Among so many scraps without a class, one is bound to look a little like anything.
            "no class": self.tracklets[0].clearest.mask is not None,
            "still": self.tracklets[0].is_still,
            "settled": "likeness" not in best,
            "likeness": best.get("likeness", 0),
            "likeness alone": best.get("likeness", 0) * (not is_verified),
            "beyond the noun": best.get("beyond the noun", 0),
            "verified": is_verified,
            "verifier": self.ranking.cue("verifier").max(),
            # In a video the verifier is shown the clearest of many views, so its "no" is more telling.
            "verified in a video": is_verified and not self.tracklets[0].is_still,
        }

    @property
    def presence(self) -> float:
        """The probability that the video shows what the phrase describes."""
        return float(expit(weighed(self.presence_cues, weights.PRESENCE)))

    @cached_property
    def confidence_cues(self) -> Cues:
        is_chosen = np.isin(np.arange(len(self.shares)), self.places)
        if self.phrase.count is None:  # one mistake among many still leaves the answer mostly right
            mistakes = np.where(is_chosen, 1 - self.shares, self.shares).sum()
            share = is_chosen.sum() / (is_chosen.sum() + 2 * mistakes)
        else:
            weakest = (self._are_duplicates[is_chosen] @ self.shares).min()
            share = min(weakest, 1) * is_chosen.sum() / self.phrase.count
        return {
            "base": 1,
            "share": np.log(share),
            "still": self.tracklets[0].is_still,
            "unknown noun": not self.kind.is_certain,
            "part": self.phrase.owner is not None and not self.kind.is_certain,
        }

    @property
    def confidence(self) -> float:
        """The probability that these candidates are the right answer. It is never above their share."""
        cues = self.confidence_cues
        return self.presence * float(min(np.exp(cues["share"]), expit(weighed(cues, weights.CONFIDENCE))))

    def _memberships(self) -> Array:
        """A member is a real object of the kind, does what is said, and looks nearly as fitting as the best does."""
        ranking = self.ranking
        shares = np.exp(ranking.cue("events") + ranking.cue("vague events")) * (
            ranking.cue("class") if self.kind.is_certain else 1
        )
        detection = weighed(ranking.cues, weights.DETECTION)
        shares = shares * expit(_SHARPNESS * (detection - detection.max() + _DOUBTFUL))
        for names, tolerance in _TOLERANCE.items():
            if cues := {name: ranking.cue(name) for name in names if name in ranking.cues}:
                scores = weighed(cues, weights.CHOICE)
                best = scores[shares >= shares.max() / 2].max()
                shares = shares * expit(_SHARPNESS * (scores - best + tolerance))
        is_second_box = self._are_duplicates & (shares[None] > shares[:, None])
        return shares * ~is_second_box.any(1)

    @cached_property
    def _are_duplicates(self) -> NDArray[np.bool_]:
        """For each pair of candidates, whether they are one object."""
        inside = geometry.overlaps(self.ranking.tracklets)
        return np.minimum(inside, inside.T) > _DUPLICATE
