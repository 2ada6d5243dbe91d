"""What the candidates' boxes say about a phrase's clauses."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit

from sayseg.stages.boxes import Array, area, centre, extent, intersection
from sayseg.stages.refer.zeroshot.associate.tracklet import Tracklet
from sayseg.stages.refer.zeroshot.description import Clause, Direction, Phrase, Predicate
from sayseg.stages.refer.zeroshot.select import motion
from sayseg.stages.refer.zeroshot.select.ordering import chance_of_middle, chance_of_rank
from sayseg.stages.refer.zeroshot.select.weights import Cues

type Resolve = Callable[[Phrase], Sequence[tuple[Tracklet, float]]]
"""Gives the objects that another phrase may mean, with their probabilities."""

EVENTS = {
    Predicate.MOVES,
    Predicate.STOPS,
    Predicate.STARTS,
    Predicate.TURNS,
    Predicate.RETURNS,
    Predicate.ENTERS,
    Predicate.LEAVES,
}
_AXES = {
    Direction.LEFT: "across",
    Direction.RIGHT: "across",
    Direction.TOP: "up or down",
    Direction.BOTTOM: "up or down",
    Direction.NEAR: "depth",
    Direction.FAR: "depth",
    Predicate.LARGE: "large or small",
    Predicate.SMALL: "large or small",
}
_MISJUDGED = 0.02  # the least probability that a clause gives any object
_OFTEN_MISJUDGED = 0.1
_NOTICED_SHIFT, _NOTICED_SIZE, _NOTICED_TIME = 0.02, 0.06, 0.01  # of the frame, as a logarithm, and of the video
_CLOSE = 0.15  # of the frame


def event_cues(phrase: Phrase, tracklets: Sequence[Tracklet]) -> Cues:
    """Return the log probability that each object does all that is said of it. A still picture tells nothing.

    Pauses, turns and mere movement are vague, so they never show that the object is absent.
    """
    events = [clause for clause in phrase.clauses if clause.predicate in EVENTS and not tracklets[0].is_still]
    cues: Cues = {"events": 0.0, "vague events": 0.0}
    for clause in events:
        chances = [motion.chance(clause, each, is_one_leg=len(events) > 1) for each in tracklets]
        is_crossing = clause.predicate in (Predicate.ENTERS, Predicate.LEAVES)
        if is_crossing or (clause.predicate == Predicate.MOVES and clause.direction):
            cues["events"] += _log(chances)
        else:
            cues["vague events"] += _log(chances, _OFTEN_MISJUDGED)
    return cues


def comparison_cues(phrase: Phrase, tracklets: Sequence[Tracklet], rivals: Array, resolve: Resolve) -> Cues:
    """Return the cues that compare each object with its rivals, or with another object that the phrase names."""
    boxes = _mean_boxes(tracklets)
    cues: Cues = defaultdict(float)
    for clause in phrase.clauses:
        sign = -1 if clause.negated else 1
        if clause.other and clause.predicate in (Predicate.AT, Predicate.BESIDE):
            cues["relation" if clause.direction else "beside"] += sign * _relation(
                clause, tracklets, resolve(clause.other)
            )
        elif clause.predicate == Predicate.MIDDLE:
            x, y = centre(boxes).T
            flanked = np.maximum(*(chance_of_middle(axis / _NOTICED_SHIFT, rivals) for axis in (x, y)))
            cues["flanked"] += sign * flanked
            cues["middle"] -= sign * np.hypot(x, y / 2)
        elif (measures := _measures(clause, tracklets, boxes)) is not None:
            is_reversed = clause.negated and clause.predicate not in EVENTS
            chance = chance_of_rank(measures, rivals, clause.rank, 1 if is_reversed else phrase.count)
            is_exact = clause.rank or is_reversed
            is_race = clause.predicate in (*EVENTS, Predicate.FAST, Predicate.SLOW)
            name = "first or last" if is_race else "rank" if is_exact else "foremost"
            cues[name] += _log(1 - chance if is_reversed else chance)
            if not is_exact and (axis := _AXES.get(clause.direction or clause.predicate)):
                cues[axis] += measures
    if (phrase.count or 0) > 1:  # those that are counted, such as a couple, tend to keep together
        near = Clause(Predicate.BESIDE)
        cues["together"] = (rivals * [[_holds(near, each, other) for other in tracklets] for each in tracklets]).max(1)
    return cues


def overlaps(tracklets: Sequence[Tracklet]) -> Array:
    """Return, for each pair, the mean share of the first one's box that lies in the second one's."""
    shares = np.zeros((len(tracklets), len(tracklets)))
    by_frame = defaultdict(list)
    for n, tracklet in enumerate(tracklets):
        for detection in tracklet.detections:
            by_frame[detection.frame].append((n, *detection.box))
    for rows in map(np.array, by_frame.values()):
        present, boxes = rows[:, 0], rows[:, 1:]
        shares[np.ix_(present, present)] += intersection(boxes[:, None], boxes) / area(boxes)[:, None]
    return shares / [[len(each.frames)] for each in tracklets]


def _log(chances: Array | Sequence[float], least: float = _MISJUDGED) -> Array:
    return np.log(least + (1 - least) * np.asarray(chances))


def _relative(boxes: Array, tracklet: Tracklet) -> Array:
    """Return the boxes in coordinates that run from -0.5 to 0.5 across the tracklet's frames."""
    return boxes / np.tile(tracklet.camera.size[::-1], 2) - 0.5


def _mean_boxes(tracklets: Sequence[Tracklet]) -> Array:
    return np.array([np.average(_relative(each.boxes, each), 0, each.visibility) for each in tracklets])


def _towards(direction: Direction, boxes: Array) -> Array:
    """What is nearer stands lower in the picture."""
    (x, y), feet = centre(boxes).T, boxes[:, 3]
    ways = {Direction.RIGHT: x, Direction.LEFT: -x, Direction.BOTTOM: y, Direction.TOP: -y, Direction.NEAR: feet}
    return ways.get(direction, -feet)


def _measures(clause: Clause, tracklets: Sequence[Tracklet], boxes: Array) -> Array | None:
    """Return what the clause orders the objects by, if anything, in units of the least difference that is noticed."""
    size = np.log(extent(boxes)) @ [0.3, 0.7] / _NOTICED_SIZE  # a walker's width comes and goes
    is_video = not tracklets[0].is_still
    match clause.predicate, clause.direction:
        case Predicate.AT, Direction.NEAR | Direction.FAR as direction:
            return (_towards(direction, boxes) / _NOTICED_SHIFT + (size if direction == Direction.NEAR else -size)) / 2
        case Predicate.AT, Direction() as direction:
            return _towards(direction, boxes) / _NOTICED_SHIFT
        case Predicate.LARGE | Predicate.SMALL as predicate, _:
            return size if predicate == Predicate.LARGE else -size
        case Predicate.FAST | Predicate.SLOW as predicate, _ if is_video:
            speeds = np.log([motion.speed(each) + 0.01 for each in tracklets]) / (2 * _NOTICED_SIZE)
            return speeds if predicate == Predicate.FAST else -speeds
        case Predicate.LEADS, _:
            return 10 * motion.leads(tracklets)
        case predicate, _ if predicate in EVENTS and clause.rank and is_video:
            duration = tracklets[0].camera.times[-1] + 1e-6
            return -np.array([motion.moment(clause, each) for each in tracklets]) / (_NOTICED_TIME * duration)
    return None


def _relation(clause: Clause, tracklets: Sequence[Tracklet], others: Sequence[tuple[Tracklet, float]]) -> Array:
    """From 0 to 1: how far the relation holds, on average over what the other object may be."""
    return np.array(
        [sum(share * _holds(clause, each, other) for other, share in others if other is not each) for each in tracklets]
    )


def _holds(clause: Clause, tracklet: Tracklet, other: Tracklet) -> float:
    own, theirs = _relative(tracklet.boxes, tracklet), _relative(other.boxes_at(tracklet.times), other)
    gap = np.hypot(*np.maximum(own[:, :2] - theirs[:, 2:], theirs[:, :2] - own[:, 2:]).clip(0).T)
    close = np.exp(-(gap + np.hypot(*(centre(own) - centre(theirs)).T) / 4) / _CLOSE)
    if clause.direction is None:
        return float(close.mean())
    that_way = expit((_towards(clause.direction, own) - _towards(clause.direction, theirs)) / _NOTICED_SHIFT)
    return float((that_way * (1 + close) / 2).mean())
