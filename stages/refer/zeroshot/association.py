"""Telling which proposals of different frames are one object."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from sayseg.stages.arrays import Floats
from sayseg.stages.refer.zeroshot.cues import colours
from sayseg.stages.refer.zeroshot.frame_proposals import FrameProposals
from sayseg.stages.refer.zeroshot.kinds import FAMILY_OF
from sayseg.stages.refer.zeroshot.phrases import Embed

Tracklet = dict[int, int]
"""One object: by frame, its place among that frame's proposals."""

_LEAST, _FOR_A_GAP = 0.67, 0.2  # the affinity of a link, and how much more it needs if it skips a frame
_REMEMBERED = 64  # objects that may yet come back: those seen last


def associate(frames: Sequence[int], by_frame: Mapping[int, FrameProposals], embed: Embed) -> list[Tracklet]:
    """Take the examined frames in order. The most alike pairs are joined first."""
    tracklets: list[Tracklet] = []
    ends: list[Tracklet] = []
    hues = cache(lambda index: np.exp(colours(by_frame[index], embed)))
    for before, index in pairwise([-1, *frames]):
        if proposals := by_frame.get(index):
            ends = sorted(ends, key=_last)[-_REMEMBERED - len(proposals.labels) :]
            table = np.array([_affinity(by_frame, hues, end, index) - _FOR_A_GAP * (before not in end) for end in ends])
            free = {*range(len(proposals.labels))}
            while table.size and table.max() > _LEAST:
                end, place = map(int, np.unravel_index(table.argmax(), table.shape))
                ends[end][index], table[end], table[:, place] = place, 0, 0
                free.remove(place)
            new = [{index: place} for place in sorted(free)]
            tracklets += new
            ends += new
    return tracklets


def _last(tracklet: Tracklet) -> int:
    return next(reversed(tracklet))


def _affinity(
    by_frame: Mapping[int, FrameProposals], hues: Callable[[int], Floats], tracklet: Tracklet, index: int
) -> Floats:
    """Mostly the cosine of their looks, which says little of colour. Place and size tell twins apart."""
    old, at, new = by_frame[_last(tracklet)], tracklet[_last(tracklet)], by_frame[index]
    alike = (new.alone @ old.alone[at] + new.cropped @ old.cropped[at]) / 2
    recoloured = abs(hues(index) - hues(_last(tracklet))[at]).sum(1) / 2
    relabelled = np.array([FAMILY_OF.get(label) != FAMILY_OF.get(old.labels[at]) for label in new.labels])
    moved = np.hypot(new.x - old.x[at], new.y - old.y[at])
    return alike - 0.1 * (recoloured + relabelled + moved) - 0.03 * abs(new.size - old.size[at])
