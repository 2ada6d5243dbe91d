"""Following one object in one direction, and what to do when it is lost."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeVar

from sayseg.stages.mask import Mask, Pixels
from sayseg.stages.video import Picture, Video

Frame = TypeVar("Frame")
_Seen = TypeVar("_Seen", contravariant=True)

_PATIENCE = 2.0  # seconds


class TrackerState(Protocol[_Seen]):
    """What a tracker knows of one object."""

    def step(self, frame: _Seen) -> Mask:
        """Take the next frame, and return the object's mask in it."""
        ...

    def save(self) -> bytes: ...


class Tracker(Protocol[Frame]):
    def encode(self, picture: Picture) -> Frame:
        """Do the work on a frame that all objects share."""
        ...

    def follow(self, frame: Frame, seed: Pixels) -> TrackerState[Frame]:
        """Start on one object."""
        ...

    def resume(self, saved: bytes) -> TrackerState[Frame]:
        """Go on from a saved state, with the masks that it would have given."""
        ...


class Pursuit:
    """``sightings`` are an earlier step's masks, by frame. Without any, this is just the tracker.

    A lost object is taken up again where it was sighted. Far from any sighting it is soon given up, which saves the
    work and keeps the tracker from settling on a look-alike.
    """

    def __init__(self, tracker: Tracker[Any], video: Video, sightings: Mapping[int, Mask]) -> None:
        self._tracker, self._times, self._sightings = tracker, video.times, sightings
        self._examined, self._nothing = sorted(sightings), Mask.empty(video.size)

    def start(self, index: int, frame: Callable[[], Any], seed: Mask) -> None:
        self._state, self._seen_at = self._tracker.follow(frame(), seed.decode()), self._times[index]
        self._lost = False

    def save(self) -> dict[str, bytes]:
        return {"tracker": self._state.save(), "pursuit": json.dumps([self._seen_at, self._lost]).encode()}

    def resume(self, saved: Mapping[str, bytes]) -> None:
        self._state = self._tracker.resume(saved["tracker"])
        self._seen_at, self._lost = json.loads(saved["pursuit"])

    def step(self, index: int, frame: Callable[[], Any]) -> Mask:
        around = self._examined[
            max(0, bisect_left(self._examined, index) - 1) : bisect_right(self._examined, index) + 1
        ]
        is_gone = around and not any(self._sightings[near].area for near in around)
        if is_gone and self._lost and abs(self._times[index] - self._seen_at) > _PATIENCE:
            return self._nothing
        if (mask := self._state.step(frame())).area:
            self._seen_at = self._times[index]
        elif (sighting := self._sightings.get(index)) and sighting.area:
            self.start(index, frame, mask := sighting)
        self._lost = not mask.area
        return mask
