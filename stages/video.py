"""A video: named frames, read lazily."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Picture = NDArray[np.uint8]
"""One frame as a player shows it: (height, width, 3), RGB."""


@dataclass(frozen=True)
class Origin:
    """Where a video begins in the file that has its sound and its timecode."""

    file: Path
    seconds: float
    """On the file's own clock, which need not start at 0."""
    frame: int = 0


class Video(ABC):
    name: str
    frames: Sequence[str]
    """The name of each frame."""
    times: Sequence[float]
    """When each frame appears and, last, when the video ends, in seconds from the first frame."""
    size: tuple[int, int]
    """Height and width."""
    digest: str
    """A hash of the content."""
    origin: Origin | None = None
    """None if it starts at 0, and has neither sound nor a timecode."""
    whole: Video | None = None
    """If it was trimmed by --start and --end, the video that it is a part of."""

    @abstractmethod
    def read(self, indices: Sequence[int]) -> Iterator[Picture]:
        """Yield these frames, in bounded memory. The indices all rise or all fall."""


def numbered(length: int) -> list[str]:
    """Names for frames that have none."""
    return [f"{index:05d}" for index in range(length)]


def read_ahead(video: Video, indices: Sequence[int]) -> Iterator[Picture]:
    """Like ``video.read``, but the next frame is decoded while the caller works on this one."""
    pictures = video.read(indices)
    with ThreadPoolExecutor(1) as decoder:
        coming = decoder.submit(next, pictures, None)
        while (picture := coming.result()) is not None:
            coming = decoder.submit(next, pictures, None)
            yield picture
