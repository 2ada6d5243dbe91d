"""A query: which object is meant."""

import re
from dataclasses import dataclass
from pathlib import Path

from sayseg.errors import InputError, UsageError
from sayseg.stages.video import Video


@dataclass(frozen=True)
class Query:
    """An id with text or a recording. With neither, the id only names masks that were made elsewhere.

    Queries on one video that have the same ``target`` describe the same object, and are voted together.
    """

    id: str
    text: str | None = None
    recording: str | Path | None = None
    target: str | None = None
    keyframe: str | int | None = None
    """The frame that the object is taken from, if the user chooses it: a name, or an index as ``Answer`` gives it."""
    mask: str | Path | None = None
    """A picture of the object on that frame, or on the frame that the file is named after. No referrer is asked."""
    is_present: bool = False
    """Whether the object is known to be in the video, as in most benchmarks. The answer is then never "not found"."""

    def __post_init__(self) -> None:
        require_plain_name(self.id, "query id")
        if self.text is not None and self.recording is not None:
            raise UsageError(f"query {self.id} has both text and a recording: give one")

    @property
    def words(self) -> str | None:
        """What was typed, or the file that was given instead."""
        file = self.recording or self.mask
        return self.text or (str(file) if file else None)

    def keyframe_in(self, video: Video) -> int | None:
        """Return the index of the frame that the user chose. The name ``"7"`` serves for ``00007``."""
        if self.keyframe is None and self.mask is None:
            return None
        name, frames = Path(self.mask or "").stem if self.keyframe is None else self.keyframe, video.frames
        if not isinstance(name, str):
            if not 0 <= name < len(frames):
                raise InputError(f"its keyframe is the index {name}, and there are {len(frames)} frames")
            return int(name)
        if name in frames:
            return frames.index(name)
        for index, frame in enumerate(frames):
            if name.isdecimal() and frame.isdecimal() and int(name) == int(frame):
                return index
        raise InputError(f"there is no frame {name!r} to be its keyframe: give one from {frames[0]} to {frames[-1]}")


def require_plain_name(name: str, what: str) -> None:
    """Refuse a name that, used as a file's, would point into another folder on some system."""
    if not isinstance(name, str) or not name.strip(". ") or re.search(r"[/\\\0]|^[A-Za-z]:", name):
        raise UsageError(f"{name!r} cannot be a {what}: it must be text that can name a file")
