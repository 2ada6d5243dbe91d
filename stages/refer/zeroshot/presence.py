"""Whether what a sentence means is there at all. Unlike a pick, this compares a proposal with no other."""

import math
from typing import Any

import numpy as np

from sayseg.stages.refer.zeroshot.cues import SHARPNESS, Cues, Meaning, looks, weighed
from sayseg.stages.refer.zeroshot.frame_proposals import FrameProposals
from sayseg.stages.refer.zeroshot.phrases import Embed

# From benchmarks/fit_cues.py. The sum is above 0 for 98.5% of the sentences whose object is in view.
WEIGHTS = {
    "base": -4.93,
    "alone": 20.3,
    "cropped": 17.6,
    "head": 7.67,
    "label": 5.43,
    "kind": 2.55,
    "known": -1.99,
    "other kind": -1.12,
    "unrelated": -2.02,
    "person": 0.595,
    "bland picture": -34.5,
    "bland sentence": 2.98,
    "length": -0.778,
    "wrong colour": 1.62,
    "typical": 1.64,
    "strange": 0.818,
    "strange and alike": 0.137,
    "strange and typical": -4.43,
    "stranger": -5.64,
    "stranger and alike": 0.198,
}
LEAST_LIKENESS = 5.0

# Some pictures and some phrases are close to everything. These show by how much.
_ANYTHING = "an object", "a person", "an animal", "a vehicle", "food", "furniture", "a blurry photo", "the ground"


def presence_cues(meaning: Meaning, proposals: FrameProposals, embed: Embed) -> Cues:
    cues, kind, anything = looks(meaning, proposals, embed), meaning.sentence.kind, np.stack([*map(embed, _ANYTHING)])
    is_coloured = meaning.sentence.colour in meaning.sentence.head.split() and "person" not in kind.labels
    is_noun = meaning.sentence.has_strange_noun and meaning.sentence.text.startswith(("a ", "an ", "the "))
    alike = likeness(meaning, proposals, embed)
    return cues | {
        "base": 1,
        "known": bool(kind.labels),
        "other kind": kind.certain * (1 - cues["kind"]),
        "unrelated": bool(kind.labels) * (1 - cues["family"]),
        "person": np.equal(proposals.labels, "person") * (not kind.labels),
        "strange": meaning.sentence.has_strange_noun,
        "strange and alike": meaning.sentence.has_strange_noun * alike,
        "strange and typical": meaning.sentence.has_strange_noun * cues["typical"],
        "stranger": is_noun,
        "stranger and alike": is_noun * alike,
        "bland picture": (proposals.cropped @ anything.T).mean(1),
        "bland sentence": (anything @ meaning.whole).mean(),
        "length": math.log(len(meaning.sentence.text.split())),
        "wrong colour": is_coloured * kind.certain * np.minimum(cues.get("colour", 0) + 3, 0),
    }


def presence(meaning: Meaning, proposals: FrameProposals, embed: Embed) -> Any:
    """Return each of the detector's proposals' evidence of being such a thing, on the scale of log odds."""
    evidence = weighed(presence_cues(meaning, proposals, embed), WEIGHTS)
    if meaning.sentence.has_strange_noun:  # the detector calls a camel a horse
        return np.maximum(evidence, likeness(meaning, proposals, embed) - LEAST_LIKENESS)
    return evidence


def likeness(meaning: Meaning, proposals: FrameProposals, embed: Embed) -> Any:
    """All that there is to go by without a label: in logits, how much better the noun phrase fits than anything."""
    head = meaning.sentence.head.removeprefix("the ")
    phrase = embed(head if head.startswith(("a ", "an ")) else f"a {head}") if head else meaning.head
    return SHARPNESS * (proposals.alone + proposals.cropped) @ (phrase - np.mean([*map(embed, _ANYTHING)], 0)) / 2
