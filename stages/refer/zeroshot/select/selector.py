"""Choosing the candidates that a description means."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sayseg.stages.arrays import Floats
from sayseg.stages.refer.zeroshot.associate.candidates import Candidates
from sayseg.stages.refer.zeroshot.associate.tracklet import Tracklet
from sayseg.stages.refer.zeroshot.description import Description, Phrase
from sayseg.stages.refer.zeroshot.kinds import Kind, kind_of
from sayseg.stages.refer.zeroshot.select.choice import Choice
from sayseg.stages.refer.zeroshot.select.looks import Looks, Wording
from sayseg.stages.refer.zeroshot.select.ranking import Ranking, by_comparison, by_detector, by_siglip, by_verifier

_SPECIMENS = 2  # of each family, for telling which families an unknown noun may mean
_NEARLY_AS_ALIKE, _CLEARLY_ALIKE = 4.0, 3.0  # logits
_LOOK_FURTHER = 0.8  # with less presence than this, an unknown noun is also looked for outside the detector's classes


@dataclass(frozen=True)
class Selection:
    tracklets: Sequence[Tracklet]
    """None if nothing fits."""
    probability: float
    """That this answer is right."""
    presence: float
    """The probability that anything fits."""
    rivals: Sequence[tuple[Tracklet, float]] = ()
    """The candidates for the first phrase, with their shares."""


@dataclass(frozen=True)
class Selector:
    candidates: Candidates
    looks: Looks
    any_object: bool
    may_be_absent: bool

    def select(self, description: Description, embedding: Floats | None = None) -> Selection:
        """``embedding`` is a speech bridge's for the whole sentence, so it serves only if that has one phrase."""
        is_simple = len(description.wanted) == 1 and not description.excluded
        choices = [self.choose(phrase, embedding if is_simple else None) for phrase in description.wanted]
        chances = [choice.presence if choice else 0.0 for choice in choices]
        found = [choice for choice in choices if choice and self._is_there(choice)]
        tracklets = [*dict.fromkeys(each for choice in found for each in choice.tracklets)]
        probability = math.prod(
            choice.confidence if choice and self._is_there(choice) else 1 - chance
            for choice, chance in zip(choices, chances, strict=True)
        )
        for phrase in description.excluded:
            if tracklets and (choice := self._choose_among(phrase, tracklets, None)) and choice.presence > 0.5:
                tracklets = [each for each in tracklets if each not in choice.tracklets]
                probability *= choice.confidence
        rivals = [*zip(found[0].ranking.tracklets, found[0].shares.tolist(), strict=True)] if found else []
        return Selection(tracklets, probability, max(chances), rivals)

    def choose(self, phrase: Phrase, embedding: Floats | None = None) -> Choice | None:
        """Return the best that there is, however poorly it fits, or None if there is no candidate at all."""
        kind = kind_of(phrase.noun)
        best = self._choose_among(phrase, self._detected(kind, Wording.of(phrase, embedding)), embedding)
        if best is None:
            looks_further = not kind.is_certain or not self.may_be_absent
        else:
            looks_further = bool(phrase.noun) and not kind.is_certain and best.presence < _LOOK_FURTHER
        if not (looks_further and self.any_object):
            return best
        other = self._choose_among(phrase, self.candidates.without_a_class, embedding)
        return max(filter(None, [best, other]), key=lambda choice: choice.presence, default=None)

    def _is_there(self, choice: Choice) -> bool:
        return choice.presence > 0.5 or not self.may_be_absent

    def _choose_among(self, phrase: Phrase, tracklets: Sequence[Tracklet], embedding: Floats | None) -> Choice | None:
        if not tracklets:
            return None
        wording = Wording.of(phrase, embedding)
        ranking = by_verifier(self._rank(phrase, wording, tracklets), phrase, wording, self.looks)
        return Choice(phrase, kind_of(phrase.noun), ranking)

    def _rank(self, phrase: Phrase, wording: Wording, tracklets: Sequence[Tracklet]) -> Ranking:
        ranking = by_siglip(by_detector(phrase, kind_of(phrase.noun), tracklets), phrase, wording, self.looks)
        return by_comparison(ranking, phrase, lambda other: self._landmarks(other, phrase))

    def _landmarks(self, other: Phrase, phrase: Phrase) -> list[tuple[Tracklet, float]]:
        """Return what the other object of a relation may be. "The other one" is of the phrase's own kind."""
        other = replace(other, noun=other.noun or phrase.noun, count=1)
        tracklets = self._of_families(kind := kind_of(other.noun))
        if not tracklets:
            return []
        choice = Choice(other, kind, self._rank(other, Wording.of(other), tracklets))
        return [*zip(choice.ranking.tracklets, choice.shares, strict=True)]

    def _of_families(self, kind: Kind) -> list[Tracklet]:
        return [each for family in sorted(kind.families) for each in self.candidates.of_family(family)]

    def _detected(self, kind: Kind, wording: Wording) -> list[Tracklet]:
        """Return the detector's objects that a noun may mean. It calls a camel a horse, so others may do as well."""
        if kind.is_certain and (tracklets := self._of_families(kind)):
            return tracklets
        families = sorted(self.candidates.detections)
        if wording.says_more_than_a_label or wording.noun:
            likeness = {family: self._likeness(wording, family) for family in families}
            least = max(likeness.values(), default=0) - _NEARLY_AS_ALIKE
            if kind.is_certain and self.may_be_absent:  # the detector seldom gives its own classes another name
                least = max(least, _CLEARLY_ALIKE)
            families = [family for family in families if likeness[family] >= least or family in kind.families]
        return [each for family in families for each in self.candidates.of_family(family)]

    def _likeness(self, wording: Wording, family: str) -> float:
        specimens = sorted(self.candidates.detections[family], key=lambda each: -each.prominence)[:_SPECIMENS]
        return max(self.looks.likeness(wording, each) for each in specimens)
