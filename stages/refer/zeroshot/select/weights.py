"""How much each cue counts, in log odds for one unit of it. ``benchmarks/fit_weights.py`` fits most of them."""

from collections.abc import Mapping
from typing import Any

type Cues = dict[str, Any]
"""By name, a number for each candidate, or one for them all."""

CHOICE = {
    "class": 8.44,
    "score": 0.33,
    "size": 1.2,
    "subject": 1.24,
    "seen": 1.0,
    "fleeting": 2.0,
    "events": 2.5,
    "vague events": 2.5,
    "cut-out": 0.526,
    "box": 0.697,
    "noun": -0.182,
    "typical": -0.0912,
    "label": 0.939,
    "foremost": 0.5,
    "rank": 0.6,
    "first or last": 1.5,
    "across": 0.126,
    "up or down": 0.342,
    "depth": 0.0454,
    "large or small": 0.0184,
    "middle": 14.0,
    "flanked": 5.82,
    "relation": 10.6,
    "beside": 7.45,
    "together": 2.0,
    "verifier": 0.566,
}
"""Which of the candidates is meant."""

DETECTION = {"score": 0.5, "size": 1.0, "fleeting": 2.0}
"""Whether a candidate is an object of its own that counts among "all". These are not fitted."""

PRESENCE = {
    "base": -0.708,
    "score": 0.0128,
    "smallness": 0.5,
    "other class": -2.04,
    "events": 1.4,
    "no class": -3.0,
    "still": 1.0,
    "settled": 4.01,
    "likeness": 0.633,
    "likeness alone": 0.149,
    "beyond the noun": 0.26,
    "verified": 0.591,
    "verifier": 2.35,
    "verified in a video": -0.89,
}
"""Whether the best candidate is what the phrase describes at all."""

CONFIDENCE = {
    "base": 2.91,
    "share": 3.2,
    "still": -0.8,
    "unknown noun": -0.656,
    "part": -2.5,
}
"""Whether the right candidates were chosen, given that the object is there."""


def weighed(cues: Cues, weights: Mapping[str, float]) -> Any:
    return sum(weight * cues[name] for name, weight in weights.items() if name in cues)
