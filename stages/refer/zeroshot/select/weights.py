"""How much each cue counts, in log odds for one unit of it. ``benchmarks/fit_weights.py`` gives these numbers."""

from collections.abc import Mapping
from typing import Any

type Cues = dict[str, Any]
"""By name, a number for each candidate, or one for them all."""

CHOICE = {
    "class": 7.0,
    "score": 0.29,
    "size": 1.2,
    "subject": 1.3,
    "seen": 0.4,
    "fleeting": 2.0,
    "events": 1.5,
    "cut-out": 0.51,
    "box": 0.68,
    "noun": -0.17,
    "typical": -0.085,
    "label": 0.85,
    "foremost": 0.3,
    "rank": 0.6,
    "across": 0.15,
    "up or down": 0.3,
    "depth": 0.1,
    "large or small": 0.1,
    "middle": 14,
    "flanked": 8.3,
    "relation": 10,
    "beside": 8.5,
    "together": 2.0,
    "verifier": 0.8,
}
"""Which of the candidates is meant."""

DETECTION = {"score": 0.5, "size": 1.0, "fleeting": 2.0}
"""Whether a candidate is an object of its own that counts among "all". These are not fitted."""

PRESENCE = {
    "base": 0,
    "score": 0.2,
    "other class": -2,
    "events": 1.4,
    "settled": 3,
    "likeness": 0.2,
    "likeness alone": 0.3,
    "beyond the noun": 0.1,
    "verified": 0.5,
    "verifier": 2,
    "verified in a video": -1,
}
"""Whether the best candidate is what the phrase describes at all."""

CONFIDENCE = {"base": -1.5, "lead": 0.8, "presence": 0.3, "unknown noun": -0.3, "part": -2.5, "video": 0.5}
"""Whether an answer that found something is right."""


def weighed(cues: Cues, weights: Mapping[str, float]) -> Any:
    return sum(weight * cues[name] for name, weight in weights.items() if name in cues)
