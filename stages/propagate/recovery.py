"""What to do when a tracker loses its object."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping

from sayseg.stages.mask import Mask
from sayseg.stages.propagate.tracker import Tracker
from sayseg.stages.video import Video

_PATIENCE = 2.0  # seconds


class RecoveringTracker[Frame]:
    """``detections`` are an earlier step's masks, by frame. Without any, this is just the tracker.

    A lost object is prompted again where it was detected. Far from any detection it is soon given up, which saves the
    work and keeps the tracker from settling on a look-alike.
    """

    def __init__(self, tracker: Tracker[Frame], video: Video, detections: Mapping[int, Mask]) -> None:
        self._tracker, self._times, self._detections = tracker, video.times, detections
        self._examined = sorted(detections)
        self._nothing = Mask.empty(video.size)
        self._seen_at, self._is_lost = 0.0, False

    def step(self, index: int, frame: Callable[[], Frame], prompt: Mask | None = None) -> Mask:
        """``frame`` encodes the frame of that index, so that one which no object needs is never encoded."""
        if prompt is None and self._is_given_up(index):
            return self._nothing
        mask = self._tracker.step(frame(), prompt.decode() if prompt else None)
        detection = self._detections.get(index)
        if not mask.area and detection and detection.area:
            self._tracker.step(frame(), detection.decode())
            mask = detection
        self._is_lost = not mask.area
        if not self._is_lost:
            self._seen_at = self._times[index]
        return mask

    def save(self) -> dict[str, bytes]:
        """Return nothing if the tracker cannot be saved."""
        if (state := self._tracker.save()) is None:
            return {}
        return {"tracker": state, "recovery": json.dumps([self._seen_at, self._is_lost]).encode()}

    def load(self, saved: Mapping[str, bytes]) -> None:
        self._tracker.load(saved["tracker"])
        self._seen_at, self._is_lost = json.loads(saved["recovery"])

    def _is_given_up(self, index: int) -> bool:
        if not self._is_lost or abs(self._times[index] - self._seen_at) <= _PATIENCE:
            return False
        before = max(0, bisect_left(self._examined, index) - 1)
        after = bisect_right(self._examined, index)
        nearest = self._examined[before : after + 1]
        return bool(nearest) and not any(self._detections[near].area for near in nearest)
