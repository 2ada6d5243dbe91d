"""What SigLIP and the verifier say about how the candidates look."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from sayseg.stages.arrays import Floats
from sayseg.stages.boxes import Array
from sayseg.stages.refer.verify.verifier import Verifier
from sayseg.stages.refer.zeroshot.associate.tracklet import Tracklet
from sayseg.stages.refer.zeroshot.description import Phrase
from sayseg.stages.refer.zeroshot.kinds import FAMILY_OF, singular
from sayseg.stages.refer.zeroshot.phrases import Embed
from sayseg.stages.refer.zeroshot.propose.crops import square_around, with_margin
from sayseg.stages.refer.zeroshot.propose.detection import Detection
from sayseg.stages.refer.zeroshot.propose.proposer import Proposer
from sayseg.stages.refer.zeroshot.select.weights import Cues

_SHARPNESS = 100  # SigLIP's own scale from cosines to logits, roughly
_QUESTION = "Is this {}? Answer yes or no."
_SUREST = 4.0  # log odds. Larger verifiers go far beyond this, and the weights were not fitted for that.
_SURE_ENOUGH = 0.75  # for a bare noun. Beyond it, the more typical girl would win over the girl who does what is said.
_SECOND_VIEW = 0.5  # of the first one's clarity
# Some pictures and some phrases are close to everything. These show by how much.
_ANYTHING = "an object", "a person", "an animal", "a vehicle", "food", "furniture", "a blurry photo", "the ground"


@dataclass(frozen=True)
class Wording:
    """The part of a phrase that a picture of one object can confirm, as captions."""

    noun: str
    caption: str
    denied: Sequence[str]
    """Captions that must not fit."""
    embedding: Floats | None = None
    """From a speech bridge. It takes the place of the caption's."""

    @classmethod
    def of(cls, phrase: Phrase, embedding: Floats | None = None) -> Wording:
        noun = phrase.noun if phrase.count == 1 else singular(phrase.noun)
        named = " ".join([phrase.adjectives, noun or "thing"]).strip()
        said = [each.words for each in phrase.attributes if not each.negated]
        denied = [_with_article(f"{noun or 'thing'} {each.words}") for each in phrase.attributes if each.negated]
        return cls(noun, _with_article(" ".join([named, *said])), denied, embedding)

    @property
    def is_bare_noun(self) -> bool:
        return self.caption == _with_article(self.noun or "thing") and not self.denied and self.embedding is None

    @property
    def says_more_than_a_label(self) -> bool:
        """Whether there is anything that the detector's class has not settled."""
        return not self.is_bare_noun or (bool(self.noun) and self.noun not in FAMILY_OF)


class Looks:
    def __init__(self, proposer: Proposer, embed: Embed, verifier: Verifier | None, verifier_identity: Any) -> None:
        self._proposer, self._embed = proposer, embed
        self.verifier, self._verifier_identity = verifier, verifier_identity

    def cues(self, wording: Wording, tracklets: Sequence[Tracklet]) -> Cues:
        """Return SigLIP's cues, as logits."""
        cut_outs, boxes = np.stack([self._embeddings(_views(each)) for each in tracklets], 1)
        labels = np.array([self._embed(_with_article(each.label)) for each in tracklets])
        noun, caption = self._embed(_with_article(wording.noun or "thing")), self._caption(wording)
        for denied in wording.denied:
            caption = caption - (self._embed(denied) - noun)
        cosines = {
            "cut-out": cut_outs @ caption,
            "box": boxes @ caption,
            "noun": (cut_outs + boxes) @ noun,
            "label": labels @ noun,
            "typical": ((cut_outs + boxes) * labels).sum(1),  # a clear specimen suits any caption of its class
            "beyond the noun": (cut_outs + boxes) @ (caption - noun) / 2,
            "likeness": (cut_outs + boxes) @ (caption - self._anything) / 2,
        }
        return {name: _SHARPNESS * cosine for name, cosine in cosines.items()}

    def likeness(self, wording: Wording, detection: Detection) -> float:
        """Return, in logits, how much better the caption fits one detection than a caption for anything does."""
        return _SHARPNESS * float(self._embeddings([detection]).mean(0) @ (self._caption(wording) - self._anything))

    def verified(self, wording: Wording, tracklets: Sequence[Tracklet]) -> Array:
        """Return the verifier's log odds that the caption fits each one's clearest view, and no denied one does."""
        odds = np.array([self._ask(each.clearest, [wording.caption, *wording.denied]) for each in tracklets])
        odds = odds.clip(-_SUREST, _SURE_ENOUGH if wording.is_bare_noun else _SUREST)
        return odds[:, 0] - odds[:, 1:].sum(1)

    @cached_property
    def _anything(self) -> Floats:
        return np.mean([*map(self._embed, _ANYTHING)], 0)

    def _caption(self, wording: Wording) -> Floats:
        return self._embed(wording.caption) if wording.embedding is None else wording.embedding

    def _embeddings(self, views: Sequence[Detection]) -> Floats:
        return np.mean([*map(self._proposer.embeddings, views)], 0)

    def _ask(self, detection: Detection, captions: Sequence[str]) -> list[float]:
        questions = [*map(_QUESTION.format, captions)]
        key = ["answers", self._verifier_identity, detection.frame, detection.box, bool(detection.mask), questions]
        return self._proposer.cached(key, partial(self._answers, detection, questions))

    def _answers(self, detection: Detection, questions: Sequence[str]) -> list[float]:
        assert self.verifier
        crop = square_around if detection.mask else with_margin
        return self.verifier.log_odds(crop(self._proposer.picture(detection.frame), detection.box), questions)


def _with_article(words: str) -> str:
    return f"{'an' if words[0] in 'aeiou' else 'a'} {words}"


def _views(tracklet: Tracklet) -> list[Detection]:
    """Return the clearest detection, and the fairly clear one that is furthest from it in time."""
    is_clear = tracklet.clarity >= _SECOND_VIEW * tracklet.clarity.max()
    apart = abs(np.subtract(tracklet.frames, tracklet.clearest.frame))
    return [*dict.fromkeys([tracklet.clearest, tracklet.detections[int(np.where(is_clear, apart, -1).argmax())]])]
