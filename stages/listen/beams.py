"""Beam search for sentences that differ in their words, not only in their capitals and punctuation."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

_PRUNED_BELOW = math.log(0.01)  # of the best beam's probability


@dataclass
class _Beam:
    tokens: list[int]
    score: float
    """The log probability, with that of the other spellings of its words."""
    parent: int = 0


class BeamSearch:
    def __init__(self, width: int, end: int, decode: Callable[[Sequence[int]], str]) -> None:
        self._width, self._end, self._decode = width, end, decode
        self._live = [_Beam([], 0.0)]
        self._ended: dict[str, _Beam] = {}

    def advance(self, log_probabilities: Tensor) -> list[tuple[int, int]]:
        """Take a row for each live beam. Return the parent and the last token of each beam that goes on."""
        scores = log_probabilities + log_probabilities.new_tensor([beam.score for beam in self._live])[:, None]
        best = scores.flatten().topk(2 * self._width - 1)
        extended: dict[str, _Beam] = {}
        for score, place in zip(best.values.tolist(), best.indices.tolist(), strict=True):
            parent, token = divmod(place, scores.shape[1])
            if token == self._end:
                self._merge(self._ended, _Beam(self._live[parent].tokens, score, parent))
            else:
                self._merge(extended, _Beam([*self._live[parent].tokens, token], score, parent))
        floor = max(beam.score for beam in (*extended.values(), *self._ended.values())) + _PRUNED_BELOW
        self._live = [beam for beam in extended.values() if beam.score > floor][: self._width]
        return [(beam.parent, beam.tokens[-1]) for beam in self._live]

    def sentences(self) -> dict[str, float]:
        """Return those that have words, likeliest first. One that never ended counts only if none did."""
        ranked = sorted([*self._ended.values()] or self._live[:1], key=lambda beam: -beam.score)[: self._width]
        floor = ranked[0].score + _PRUNED_BELOW
        texts = {self._decode(beam.tokens): beam.score for beam in ranked if beam.score > floor}
        return {text: score for text, score in texts.items() if re.search(r"\w", text)}

    def _merge(self, beams: dict[str, _Beam], new: _Beam) -> None:
        kept = beams.setdefault(" ".join(re.findall(r"\w+", self._decode(new.tokens).casefold())), new)
        if kept is not new:
            kept.score = float(np.logaddexp(kept.score, new.score))
