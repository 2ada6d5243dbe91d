"""Whether an object's path does what a clause says. Distances are in the object's own size."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from sayseg.stages.boxes import Array, extent
from sayseg.stages.refer.zeroshot.associate.crossings import Crossing, entries, exits
from sayseg.stages.refer.zeroshot.associate.tracklet import Tracklet
from sayseg.stages.refer.zeroshot.description import Clause, Direction, Predicate

_SIDES = Direction.LEFT, Direction.TOP, Direction.RIGHT, Direction.BOTTOM
_WAYS = dict(zip(_SIDES, [(-1, 0), (0, -1), (1, 0), (0, 1)], strict=True))
_WAYS |= {Direction.NEAR: _WAYS[Direction.BOTTOM], Direction.FAR: _WAYS[Direction.TOP]}
_NOTICED = 0.4  # a shorter way may be the box's or the camera's error
_LOOMING = 4.0  # growing by a factor of e is like coming this many sizes nearer
_PAUSE = 0.15  # of the time that the object is seen


def chance(clause: Clause, tracklet: Tracklet, is_one_leg: bool = False) -> float:
    """Return the probability that the clause is true of the object, leaving its rank aside.

    ``is_one_leg`` says that the sentence tells of other moves too, so that this one is only a part of the way.
    """
    match clause.predicate:
        case Predicate.MOVES:
            true = _moves_towards(tracklet, clause.direction, is_one_leg) if clause.direction else _moves(tracklet)
            if tracklet.camera.is_erratic:  # it may be following the object
                true = max(true, 0.4 if clause.direction else 0.8)
        case Predicate.STOPS:
            true = _pauses(_speeds(tracklet), slice(None)) * _moves(tracklet)
        case Predicate.STARTS:
            true = _pauses(_speeds(tracklet), slice(max(1, len(tracklet.frames) // 2))) * _moves(tracklet)
        case Predicate.TURNS:
            true = _turns(tracklet, 35, clause.direction)
        case Predicate.RETURNS:
            true = _turns(tracklet, 120, None)
        case Predicate.ENTERS | Predicate.LEAVES:
            true = _crossing(clause, tracklet)[0]
        case _:
            raise AssertionError(clause)
    return 1 - true if clause.negated else true


def moment(clause: Clause, tracklet: Tracklet) -> float:
    """Return when it happens, in seconds, for telling who is first."""
    match clause.predicate:
        case Predicate.ENTERS | Predicate.LEAVES:
            return _crossing(clause, tracklet)[1]
        case Predicate.TURNS | Predicate.RETURNS:
            return tracklet.times[_corner(_path(tracklet))]
    speeds = _speeds(tracklet)
    is_moving = speeds > speeds.max() / 2
    if clause.predicate == Predicate.STOPS:
        return tracklet.times[np.argmax(np.maximum.accumulate(is_moving) & ~is_moving)]
    return tracklet.times[is_moving.argmax()]


def speed(tracklet: Tracklet) -> float:
    return float(_speeds(tracklet).mean())


def leads(tracklets: Sequence[Tracklet]) -> Array:
    """Return how far ahead each object is along the way that they go. If none goes anywhere, the left one is first."""
    scale = np.median([each.scales.mean() for each in tracklets])
    way = np.sum([each.path[-1] - each.path[0] for each in tracklets], 0) / scale
    if np.hypot(*way) < _NOTICED:
        return np.array([-each.path[:, 0].mean() for each in tracklets]) / scale
    velocity = way * scale / sum(np.ptp(each.times) for each in tracklets)
    at_the_start = np.array([each.path.mean(0) - velocity * each.times.mean() for each in tracklets])
    return at_the_start @ way / np.hypot(*way) / scale


def _path(tracklet: Tracklet) -> Array:
    return tracklet.path / np.median(tracklet.scales)


def _reach(path: Array) -> float:
    return float(np.hypot(*np.ptp(path, 0)))


def _above(value: float, threshold: float, softness: float) -> float:
    return float(expit((value - threshold) / softness))


def _is_noticed(distance: float, threshold: float) -> float:
    return _above(math.log(distance + 0.01), math.log(threshold), 0.35)


def _moves(tracklet: Tracklet) -> float:
    """An object that was seen only briefly may have been standing or not."""
    seen = len(tracklet.frames) / len(tracklet.examined)
    far_enough = _is_noticed(_reach(_path(tracklet)), 1.5 * _NOTICED)
    return 1 - (1 - far_enough) * min(1, 0.3 + seen)


def _moves_towards(tracklet: Tracklet, direction: Direction, is_one_leg: bool) -> float:
    """It must go some way in that direction, and that must be a good part of all that it does."""
    path = _path(tracklet)
    along, reach = path @ _WAYS[direction], _reach(path)
    if direction in (Direction.NEAR, Direction.FAR):
        along = along / 2 + _LOOMING * _log_heights(tracklet) * _WAYS[direction][1]
        reach /= 2  # the picture shows less of a way in depth than of one across
    longest_run = (along - np.minimum.accumulate(along)).max()
    way = 2 * longest_run if is_one_leg else (longest_run + along[-1] - along[0]) / 2
    return _is_noticed(longest_run, _NOTICED) * _above(way / (reach + _NOTICED), 0.3, 0.12)


def _log_heights(tracklet: Tracklet) -> Array:
    """Where the object is hidden or cut off, its height is filled in from the other frames."""
    is_whole = ~tracklet.is_cut_off[:, [1, 3]].any(1) & (tracklet.visibility >= np.median(tracklet.visibility))
    heights = np.log(extent(tracklet.boxes)[:, 1])
    return np.interp(tracklet.times, tracklet.times[is_whole], heights[is_whole]) if is_whole.any() else 0 * heights


def _speeds(tracklet: Tracklet) -> Array:
    """Return the speed around each detection, in sizes a second."""
    times, path = tracklet.times, _path(tracklet)
    half = max(_PAUSE * np.ptp(times) / 2, 1e-3)
    starts, ends = (times - half).clip(times[0]), (times + half).clip(max=times[-1])
    ways = [np.interp(ends, times, axis) - np.interp(starts, times, axis) for axis in path.T]
    return np.hypot(*ways) / (ends - starts).clip(1e-3)


def _pauses(speeds: Array, when: slice) -> float:
    return 1 - _above(speeds[when].min() / (speeds.max() + 1e-6), 0.2, 0.06)


def _corner(path: Array) -> int:
    """Return the point through which the way from the start to the end is longest."""
    return int((np.hypot(*(path - path[0]).T) + np.hypot(*(path - path[-1]).T)).argmax())


def _turns(tracklet: Tracklet, least_degrees: float, direction: Direction | None) -> float:
    """ "Turns left" may mean to its own left, or to the left of the picture."""
    path = _path(tracklet)
    corner = path[_corner(path)]
    before, after = complex(*(corner - path[0])), complex(*(path[-1] - corner))
    clockwise = float(np.angle(after * before.conjugate(), deg=True))
    turns = _above(min(abs(before), abs(after)), _NOTICED, 0.1) * _above(abs(clockwise), least_degrees, 12)
    if tracklet.is_cut_off[_corner(path)].any():  # it may have left the picture there, so the turn was not seen
        turns /= 2
    if direction is None or not after:
        return turns
    in_the_picture = _above((after.conjugate() * complex(*_WAYS[direction])).real / abs(after), 0.3, 0.15)
    its_own = direction == (Direction.RIGHT if clockwise > 0 else Direction.LEFT)
    return turns * (1 - (1 - 0.8 * in_the_picture) * (1 - 0.7 * its_own))


def _crossing(clause: Clause, tracklet: Tracklet) -> tuple[float, float]:
    """Return the probability of the likeliest entry or exit that fits, and its time. Of equals, the first counts."""
    is_entry = clause.predicate == Predicate.ENTERS
    crossings = entries(tracklet) if is_entry else exits(tracklet)
    never = 0.0, tracklet.times[0 if is_entry else -1]
    events = [(_is_real(each, tracklet) * _is_on_side(each, clause.direction), each.time) for each in crossings]
    return max([never, *events], key=lambda event: event[0])


def _is_real(crossing: Crossing, tracklet: Tracklet) -> float:
    """Away from the edges, an object may have gone through a door, or the detector may have missed it."""
    if not crossing.unseen:  # it is half way out
        return 0.5
    is_for_good = crossing.unseen[-1] in (tracklet.examined[0], tracklet.examined[-1])
    if math.isfinite(crossing.delay):
        return 0.97 if is_for_good or len(crossing.unseen) > 1 else 0.3
    if crossing.is_at_edge:
        return 0.85 if is_for_good else 0.3
    return 0.35 * (1 - 0.6 ** len(crossing.unseen)) * is_for_good


def _is_on_side(crossing: Crossing, direction: Direction | None) -> float:
    return 1.0 if direction is None or _WAYS[direction] == _WAYS[_SIDES[crossing.side]] else 0.03
