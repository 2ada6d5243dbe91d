"""Joining detections into tracklets: first the links that are beyond doubt, then those across ever longer gaps."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment

from sayseg.stages.arrays import Floats
from sayseg.stages.boxes import Array, area, intersection, iou
from sayseg.stages.refer.zeroshot.associate.affinity import affinity
from sayseg.stages.refer.zeroshot.associate.camera import Camera
from sayseg.stages.refer.zeroshot.associate.tracklet import Tracklet
from sayseg.stages.refer.zeroshot.propose.detection import SURE, Detection

# Each round allows a gap of so many examined frames. A link must beat every rival link by so much, in log odds.
_ROUNDS = (1, 3.0), (1, 1.5), (2, 2.0), (4, 2.0), (8, 1.0), (2, 0.0), (8, 0.0), (10_000, 0.0)
_REMEMBERED = 128  # tracklets that have ended and may yet be continued: those seen last
_LEAST_PACE = 0.5
_ON_THE_WAY = 0.3  # IoU
_SECOND_BOX = 0.7  # of the smaller box lies in the other


def associate(
    camera: Camera, detections: Mapping[int, Sequence[Detection]], appearances: Mapping[int, Floats]
) -> list[Tracklet]:
    """Both mappings hold every examined frame, in order."""
    examined = [*detections]
    by_frame = [_singletons(camera, examined, detections[frame], appearances[frame]) for frame in examined]
    tracklets = [tracklet for each in by_frame for tracklet in each]
    places, pace = {frame: place for place, frame in enumerate(detections)}, _pace(by_frame)
    for longest_gap, lead in _ROUNDS:
        tracklets = _link(tracklets, places, pace, longest_gap, lead)
    return _without_patches(_link(_without_overlaps(tracklets), places, pace, *_ROUNDS[-1]))


def _singletons(
    camera: Camera, examined: Sequence[int], detections: Sequence[Detection], appearances: Floats
) -> list[Tracklet]:
    boxes = np.array([each.box for each in detections], float).reshape(-1, 4)
    is_sure = np.array([each.score > SURE for each in detections], bool)
    covered = intersection(boxes[:, None], boxes) / area(boxes)[:, None] * is_sure
    np.fill_diagonal(covered, 0)
    visibility = 1 - 0.8 * covered.max(1, initial=0)  # a box says neither which is in front, nor which pixels it fills
    return [Tracklet(camera, examined, [each], appearances[[n]], visibility[[n]]) for n, each in enumerate(detections)]


def _pace(by_frame: Sequence[Sequence[Tracklet]]) -> float:
    """Estimate how fast this video's objects move, in their own sizes a second.

    Folders of frames carry no timing, so it cannot be assumed.
    """
    speeds = []
    for before, after in pairwise([each for each in found if each.scores[0] > SURE] for found in by_frame):
        for each in after if before else ():
            nearest = min(np.hypot(*(each.path[0] - other.path[0])) for other in before)
            speeds.append(nearest / each.scales[0] / max(each.times[0] - before[0].times[0], 1e-3))
    return max(_LEAST_PACE, float(np.quantile(speeds or [0], 0.75)))


def _link(
    tracklets: Sequence[Tracklet], places: Mapping[int, int], pace: float, longest_gap: int, lead: float
) -> list[Tracklet]:
    """Go through the frames once. Assign the tracklets that start on each to those that have ended before it."""
    done: list[Tracklet] = []
    begun: list[Tracklet] = []
    for frame, group in groupby(sorted(tracklets, key=lambda each: each.frames[0]), lambda each: each.frames[0]):
        starting = list(group)
        begun.sort(key=lambda each: each.frames[-1])
        ended = [each for each in begun if each.frames[-1] < frame]
        too_old = sum(places[frame] - places[each.frames[-1]] > longest_gap for each in ended)
        forgotten = max(too_old, len(ended) - _REMEMBERED)
        done += ended[:forgotten]
        begun, ended = begun[forgotten:], ended[forgotten:]
        gaps = np.array([places[frame] - places[each.frames[-1]] for each in ended], float)
        links = _best_links(affinity(ended, starting, gaps, pace), lead) if ended else {}
        for earlier, later in links.items():
            begun[earlier] = ended[earlier].followed_by(starting[later])
        begun += [each for n, each in enumerate(starting) if n not in links.values()]
    return done + begun


def _best_links(odds: Array, lead: float) -> dict[int, int]:
    """Return the best assignment of rows to columns, without the links that a rival comes close to."""
    links = {}
    for row, column in zip(*linear_sum_assignment(odds.clip(0), maximize=True), strict=True):
        rivals = [0, *np.delete(odds[row], column), *np.delete(odds[:, column], row)] if lead else [0]
        if odds[row, column] > max(rivals) + lead:
            links[int(row)] = int(column)
    return links


def _without_overlaps(tracklets: Sequence[Tracklet]) -> list[Tracklet]:
    """A second box on an object may start a tracklet where the first one's ends. Drop it, so the two can link."""
    last_boxes = defaultdict(list)
    for each in tracklets:
        if len(each.frames) > 1:
            last_boxes[each.frames[-1]].append(each.boxes[-1])

    def overlaps(tracklet: Tracklet) -> bool:
        box, others = tracklet.boxes[0], np.reshape(last_boxes[tracklet.frames[0]], (-1, 4))
        return bool((intersection(box, others) > _SECOND_BOX * np.minimum(area(box), area(others))).any())

    return [each.without_first() if len(each.frames) > 1 and overlaps(each) else each for each in tracklets]


def _without_patches(tracklets: Sequence[Tracklet]) -> list[Tracklet]:
    """Drop each tracklet that only fills a gap in another. It is that object, seen too poorly to be linked."""
    firsts, lasts = np.reshape([(each.frames[0], each.frames[-1]) for each in tracklets], (-1, 2)).T

    def is_patch(tracklet: Tracklet) -> bool:
        around = np.flatnonzero((firsts < tracklet.frames[0]) & (lasts > tracklet.frames[-1])).tolist()
        hosts = (tracklets[n] for n in around if {*tracklet.frames}.isdisjoint(tracklets[n].frames))
        return any(iou(tracklet.boxes, host.boxes_at(tracklet.times)).mean() > _ON_THE_WAY for host in hosts)

    return [each for each in tracklets if not is_patch(each)]
