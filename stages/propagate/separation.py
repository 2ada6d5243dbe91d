"""Making one query's objects distinct, after each has been tracked without regard to the others."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, groupby
from statistics import fmean

from sayseg.stages.mask import Mask
from sayseg.stages.propagate import boxes
from sayseg.stages.track import Instance

VERSION = 1
"""To be raised whenever the code changes what ``separate`` computes."""

_SAME_THING = 0.7  # IoU. A mask that has spread over a second object of its own size has 0.5 with that one's.

type Detections = Mapping[int, Mask]
type _Overlaps = dict[tuple[int, int], dict[int, float]]
"""By the ids of two objects, and then by frame: their IoU, where it is above 0."""


def separate(objects: Sequence[Instance], detections: Mapping[int, Detections]) -> list[Instance]:
    """Return the objects without duplicates, and with no pixel in two of them. ``detections`` are by id.

    Each object must have a keyframe, and a mask on every frame.
    """
    distinct = {each.id: each for each in _without_duplicates(objects)}
    masks = {id_: dict(each.masks) for id_, each in distinct.items()}
    overlaps = _overlaps([*distinct.values()])
    for pair, by_frame in overlaps.items():
        for run in _consecutive([index for index, iou in by_frame.items() if iou >= _SAME_THING]):
            claims = {id_: _claim(distinct[id_], run, detections[id_]) for id_ in pair}
            intruder = min(reversed(pair), key=claims.__getitem__)
            masks[intruder] |= dict.fromkeys(run, Mask.empty(masks[intruder][run[0]].size))
    for pair, by_frame in overlaps.items():
        for index in by_frame:
            # The smaller mask wins, as the larger has most likely spread, or has the other object in front of it.
            ranks = {id_: (distinct[id_].seeded_at != index, distinct[id_].masks[index].area) for id_ in pair}
            winner, loser = sorted(pair, key=ranks.__getitem__)
            masks[loser][index] = _without(masks[loser][index], masks[winner][index])
    return [_with_masks(each, masks[id_]) for id_, each in distinct.items() if _visible(masks[id_])]


def _overlaps(objects: Sequence[Instance]) -> _Overlaps:
    overlaps: _Overlaps = defaultdict(dict)
    for index in sorted(objects[0].masks) if objects else ():
        visible = [(each.id, mask, mask.box) for each in objects if (mask := each.masks[index]).area]
        for (first, mask, box), (second, other_mask, other_box) in combinations(visible, 2):
            if boxes.intersects(box, other_box) and (iou := mask.overlap(other_mask)):
                overlaps[first, second][index] = iou
    return overlaps


def _without_duplicates(objects: Sequence[Instance]) -> list[Instance]:
    """Of two objects that are one, the first stays, and takes the other's masks where they are better."""
    kept: dict[int, Instance] = {}
    overlaps = _overlaps(objects)
    for later in objects:
        touching = (each for each in kept.values() if (each.id, later.id) in overlaps)
        if earlier := next((each for each in touching if _are_one(each, later)), None):
            kept[earlier.id] = _merged(earlier, later)
        else:
            kept[later.id] = later
    return [*kept.values()]


def _are_one(first: Instance, second: Instance) -> bool:
    """Two that are seen apart on a keyframe are two, however long one tracker then stays on the other's object."""
    shared = _visible(first.masks) & _visible(second.masks)
    apart = {index for index in shared if first.masks[index].overlap(second.masks[index]) < _SAME_THING}
    return 2 * len(apart) < len(shared) and not apart & {first.seeded_at, second.seeded_at}


def _merged(first: Instance, second: Instance) -> Instance:
    """Take each frame from the one that is visible there or, if both are, from the one whose keyframe is nearer."""

    def better_mask(index: int) -> Mask:
        better = min(first, second, key=lambda each: (not each.masks[index].area, abs(index - _keyframe(each))))
        return better.masks[index]

    return replace(first, masks={index: better_mask(index) for index in first.masks})


def _claim(claimant: Instance, run: Sequence[int], detections: Detections) -> tuple[bool, float]:
    """Rank an object's claim to the thing that it shares with another on a run of frames.

    A keyframe in the run settles it. Otherwise the owner is the one whose mask changed least on entering the run,
    and agrees best with its own detections.
    """
    if (keyframe := _keyframe(claimant)) in run:
        return True, 0.0
    before, entered = (run[0] - 1, run[0]) if keyframe < run[0] else (run[-1] + 1, run[-1])
    continuity = claimant.masks[before].overlap(claimant.masks[entered])
    agreements = [claimant.masks[index].box_overlap(detections[index]) for index in run if index in detections]
    return False, continuity + fmean(agreements or [0])


def _consecutive(indices: Sequence[int]) -> Iterator[list[int]]:
    """Split rising numbers at their gaps."""
    for _, run in groupby(enumerate(indices), lambda numbered: numbered[1] - numbered[0]):
        yield [index for _, index in run]


def _without(mask: Mask, other: Mask) -> Mask:
    return Mask.encode(mask.decode() & ~other.decode(), mask.confidence) if mask.area and other.area else mask


def _with_masks(instance: Instance, masks: Mapping[int, Mask]) -> Instance:
    """An object that has lost its keyframe's mask to another falls back on its most confident one."""
    return replace(instance, masks=masks, seeded_at=instance.seeded_at if masks[_keyframe(instance)].area else None)


def _visible(masks: Mapping[int, Mask]) -> set[int]:
    return {index for index, mask in masks.items() if mask.area}


def _keyframe(instance: Instance) -> int:
    assert instance.keyframe is not None
    return instance.keyframe
