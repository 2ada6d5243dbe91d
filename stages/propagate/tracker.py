"""What a model must offer to propagate masks."""

from typing import Protocol

from sayseg.stages.mask import Mask, Pixels
from sayseg.stages.video import Picture


class Tracker[Frame](Protocol):
    """Follows one object through consecutive frames, forwards or backwards."""

    def step(self, frame: Frame, prompt: Pixels | None = None) -> Mask:
        """Return the object's mask on the next frame.

        ``frame`` comes from ``TrackingModel.encode``. ``prompt`` is the object's (H, W) boolean mask on that frame.
        The first step needs a prompt. A later one replaces the tracker's memory, which may have drifted.
        """

    def save(self) -> bytes | None:
        """Return the tracker's state, or None if it cannot be saved."""

    def load(self, saved: bytes) -> None:
        """Go on from a saved state, with the masks that the saved tracker would have given."""


class TrackingModel[Frame](Protocol):
    def encode(self, picture: Picture) -> Frame:
        """Do the work on a frame that all objects share."""

    def new_tracker(self) -> Tracker[Frame]: ...
