"""How much each cue counts, in log odds for one unit of it. ``benchmarks/fit_weights.py`` gives these numbers."""

from collections.abc import Mapping
from typing import Any

type Cues = dict[str, Any]
"""By name, a number for each candidate, or one for them all."""

CHOICE = {
    "class": 2.5,
    "score": 0.5,
    "size": 1.0,
    "seen": 0.4,
    "fleeting": 2.0,
    "events": 1.3,
    "cut-out": 0.2,
    "box": 0.3,
    "noun": 0.1,
    "typical": -0.1,
    "label": 0.15,
    "foremost": 0.4,
    "rank": 1.0,
    "far that way": 6.0,
    "much that way": 3.0,
    "middle": 8.0,
    "flanked": 4.0,
    "central": 1.0,
    "relation": 4.0,
    "verifier": 1.0,
}
"""Which of the candidates is meant."""

PRESENCE = {"base": 0, "score": 0.3, "class": 1, "events": 0.8, "settled": 1, "verifier": 1.5}
"""Whether the best candidate is what the phrase describes at all."""

CONFIDENCE = {"lead": 1.0}
"""Whether an answer that found something is right."""


def weighed(cues: Cues, weights: Mapping[str, float]) -> Any:
    return sum(weight * cues[name] for name, weight in weights.items() if name in cues)
