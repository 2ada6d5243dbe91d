"""How well each of a frame's proposals fits a sentence: a weighted sum of cues, on one scale for all frames."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sayseg.stages.refer.zeroshot.frame_proposals import FrameProposals
from sayseg.stages.refer.zeroshot.phrases import Embed
from sayseg.stages.refer.zeroshot.proposal import Embedding
from sayseg.stages.refer.zeroshot.sentence import COLOURS, Relation, Sentence

Cues = dict[str, Any]
"""By name, a number for each proposal or one for them all."""

# Log odds for each unit of a cue, from benchmarks/fit_cues.py.
WEIGHTS = {
    "alone": 17.5,
    "head": 12.6,
    "cropped": 31.3,
    "typical": -9.67,
    "label": 15.4,
    "kind": 2.52,
    "family": 1.3,
    "other family": -1.21,
    "certainty": 2.71,
    "size": 0.579,
    "odd size": -0.667,
    "colour": 0.501,
    "sex": 0.202,
    "side": 8.48,
    "height": 12.4,
    "depth": 2.6,
    "tall": 2.75,
    "middle": 8.1,
    "central": 1.11,
    "size by depth": 1.38,
    "rivalled": 0.317,
    "flanked": 4.57,
    "ordinal": 2.1,
    "foremost": 0.614,
    "is the other": -27.2,
    "towards": 2.67,
    "close": 5.76,
}
_LIKENESS = {"alone": 30, "cropped": 40, "family": 2, "certainty": 3.5, "size": 0.7}  # decides who is a rival
_MALE, _FEMALE = {"man", "guy", "boy", "male", "dude", "gentleman"}, {"woman", "lady", "girl", "female", "mother"}
_NESTED = 0.8  # a second box on one object, or on a group, is no rival
SHARPNESS = 100  # SigLIP's own scale from cosines to logits, roughly


@dataclass(frozen=True)
class Meaning:
    sentence: Sentence
    whole: Embedding
    """From the sentence's text, or from a bridge."""
    head: Embedding


def weighed(cues: Cues, weights: Mapping[str, float]) -> Any:
    return sum(weight * cues[name] for name, weight in weights.items() if name in cues)


def picking_cues(meaning: Meaning, proposals: FrameProposals, embed: Embed) -> Cues:
    sentence, cues = meaning.sentence, looks(meaning, proposals, embed)
    cues |= _places(sentence, proposals) | _among_rivals(sentence, proposals, weighed(cues, _LIKENESS))
    return cues | (_related(sentence.relation, proposals, embed) if sentence.relation else {})


def looks(meaning: Meaning, proposals: FrameProposals, embed: Embed) -> Cues:
    """The cues that depend on no other proposal and no position."""
    sentence, labels = meaning.sentence, np.stack([*map(embed, proposals.labels)])
    cues = {
        "alone": proposals.alone @ meaning.whole,
        "cropped": proposals.cropped @ meaning.whole,
        "head": proposals.alone @ meaning.head,
        "label": labels @ meaning.head,
        # A clear specimen suits any sentence on its kind.
        "typical": ((proposals.alone + proposals.cropped) * labels).sum(1),
        "kind": proposals.of_kind(sentence.kind),
        "family": proposals.of_family(sentence.kind),
        "certainty": proposals.certainty,
        "size": proposals.size,
    }
    cues["other family"] = sentence.kind.certain * (1 - cues["family"])
    if sex := bool(_MALE.intersection(sentence.head.split())) - bool(_FEMALE.intersection(sentence.head.split())):
        leaning = (proposals.alone + proposals.cropped) @ (embed("a man") - embed("a woman")) / 2
        cues["sex"] = -np.logaddexp(0, -SHARPNESS * sex * leaning)
    if sentence.colour:
        is_person = sentence.kind.labels == {"person"}
        cues["colour"] = colours(proposals, embed, is_person)[:, COLOURS.index(sentence.colour)]
    return cues


def colours(proposals: FrameProposals, embed: Embed, worn: bool = False) -> Any:
    """Return each proposal's log probability of each of ``COLOURS``."""
    names = np.stack([embed(f"person in {colour}" if worn else f"a {colour} object") for colour in COLOURS])
    logits = SHARPNESS * proposals.alone @ names.T
    return logits - np.logaddexp.reduce(logits, 1, keepdims=True)


def _asked(sentence: Sentence, place: str, opposite: str = "") -> int:
    return (place in sentence.places) - (opposite in sentence.places)


def _directions(sentence: Sentence, proposals: FrameProposals) -> Cues:
    """How far each proposal lies in each direction that the sentence names."""
    return {
        "side": _asked(sentence, "right", "left") * proposals.x,
        "height": _asked(sentence, "bottom", "top") * proposals.y,
        "depth": _asked(sentence, "near", "far") * proposals.boxes[:, 3],
        "tall": _asked(sentence, "large", "small") * (np.log(proposals.boxes[:, 3] - proposals.boxes[:, 1]) + 1),
    }


def _places(sentence: Sentence, proposals: FrameProposals) -> Cues:
    return ({} if sentence.rank else _directions(sentence, proposals)) | {
        "middle": -np.hypot(proposals.x, proposals.y / 2) * _asked(sentence, "middle"),
        "central": -np.hypot(proposals.x, proposals.y) * (not sentence.places),
        "size by depth": _asked(sentence, "near", "far") * (proposals.size + 3),
        "odd size": (proposals.size.clip(-4) + 2.5) ** 2,
    }


def _among_rivals(sentence: Sentence, proposals: FrameProposals, likeness: Any) -> Cues:
    """A proposal's rivals have its label and fit about as well. Each counts from 0 to 1."""
    same = np.equal.outer(proposals.labels, proposals.labels) & (proposals.nesting < _NESTED)
    rivals = same * (1 + np.tanh(0.75 * (likeness[None] - likeness[:, None] + 2))) / 2

    def ahead(values: Any) -> Any:
        return (rivals * (values[None] > values[:, None])).sum(1)

    ranks = [ahead(values) for values in _directions(sentence, proposals).values() if values.any()]
    flanked = np.maximum(*(np.minimum(ahead(axis), ahead(-axis)) for axis in (proposals.x, proposals.y)))
    cues = {"rivalled": rivals.sum(1).clip(max=1), "flanked": flanked.clip(max=1) * _asked(sentence, "middle")}
    if sentence.rank:
        return cues | {"ordinal": -abs((ranks or [ahead(-proposals.x)])[0] - sentence.rank).clip(max=2)}
    return cues | {"foremost": -sum(rank.clip(max=2) for rank in ranks)}


def _related(relation: Relation, proposals: FrameProposals, embed: Embed) -> Cues:
    """Each cue is a mean over the other proposals, weighed by how likely each is to be the other object."""
    other, named = embed(relation.other), proposals.of_kind(relation.kind)
    logits = 40 * (proposals.alone + proposals.cropped) @ other + 3 * named + proposals.size / 2
    odds = np.exp(logits - logits.max()) * (1 - np.eye(len(logits)))
    detected = 1 if named.any() else 0 if relation.kind.labels else 0.5
    shares = detected * odds / (odds.sum(1, keepdims=True) + 0.05)
    right, down, nearer = (np.subtract.outer(axis, axis) for axis in (proposals.x, proposals.y, proposals.boxes[:, 3]))
    ways = {"left": -right, "right": right, "top": -down, "bottom": down, "near": nearer, "far": -nearer}
    return {
        "is the other": proposals.alone @ other - (proposals.alone @ other).mean(),
        "towards": (shares * np.tanh(10 * ways.get(relation.how, 0))).sum(1),
        "close": (shares * np.exp(-np.hypot(right, down) / 0.3)).sum(1),
    }
