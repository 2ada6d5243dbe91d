"""One object's tracker in one direction, which believes whatever the network says."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from sayseg.stages.mask import Mask
from sayseg.stages.propagate.tracker import Tracker
from sayseg.stages.video import Picture


@dataclass(frozen=True)
class VideoFrame[Encoded]:
    index: int
    picture: Picture
    encode: Callable[[], Encoded]
    """It runs the network once for all objects, and never on a frame that no object needs."""


class ObjectTracker[Encoded]:
    def __init__(self, tracker: Tracker[Encoded]) -> None:
        self._tracker = tracker

    def start(self, frame: VideoFrame[Encoded], seed: Mask) -> None:
        self._tracker.step(frame.encode(), seed.decode())

    def step(self, frame: VideoFrame[Encoded]) -> Mask:
        return self._tracker.step(frame.encode())

    def is_finished(self, index: int) -> bool:
        """Whether the object is absent from every frame beyond this one, which was the last to be stepped to."""
        return False

    def save(self) -> dict[str, bytes]:
        """Return nothing if the tracker cannot be saved."""
        state = self._tracker.save()
        return {} if state is None else {"tracker": state}

    def load(self, saved: Mapping[str, bytes]) -> None:
        self._tracker.load(saved["tracker"])
