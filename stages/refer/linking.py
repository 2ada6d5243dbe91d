"""Telling which proposals of different frames are one object."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from sayseg.stages.refer.kinds import FAMILY_OF
from sayseg.stages.refer.lineup import Lineup

Chain = dict[int, int]
"""One object: by frame, its place in that frame's lineup."""

_LEAST, _FOR_A_GAP = 0.7, 0.1  # the affinity of a link, and how much more it needs if it skips a frame
_REMEMBERED = 64  # objects that may yet come back: those seen last


def link(frames: Sequence[int], lineups: Mapping[int, Lineup]) -> list[Chain]:
    """Take the examined frames in order. The most alike pairs are joined first."""
    chains: list[Chain] = []
    for before, index in pairwise([-1, *frames]):
        if lineup := lineups.get(index):
            ends = sorted(chains, key=_last)[-_REMEMBERED - len(lineup.labels) :]
            table = np.array([_affinity(lineups, chain, lineup) - _FOR_A_GAP * (before not in chain) for chain in ends])
            free = {*range(len(lineup.labels))}
            while table.size and table.max() > _LEAST:
                end, place = map(int, np.unravel_index(table.argmax(), table.shape))
                ends[end][index], table[end], table[:, place] = place, 0, 0
                free.remove(place)
            chains += [{index: place} for place in sorted(free)]
    return chains


def _last(chain: Chain) -> int:
    return next(reversed(chain))


def _affinity(lineups: Mapping[int, Lineup], chain: Chain, new: Lineup) -> np.ndarray:
    """Mostly the cosine of their looks. Place and size tell twins apart."""
    old, at = lineups[_last(chain)], chain[_last(chain)]
    alike = (new.alone @ old.alone[at] + new.cropped @ old.cropped[at]) / 2
    moved = 0.1 * np.hypot(new.x - old.x[at], new.y - old.y[at]) + 0.03 * abs(new.size - old.size[at])
    return (alike - moved) * [FAMILY_OF.get(label) == FAMILY_OF.get(old.labels[at]) for label in new.labels]
