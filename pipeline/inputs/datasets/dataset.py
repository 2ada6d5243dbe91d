"""What every data set offers, whatever its layout."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from sayseg.errors import UsageError
from sayseg.pipeline.cache import hash_of
from sayseg.pipeline.files import stamp_of
from sayseg.pipeline.video.finding import Job
from sayseg.stages.mask import Pixels
from sayseg.stages.query import Query, require_plain_name
from sayseg.stages.step import Cache
from sayseg.stages.video import Video


class Expression(BaseModel, coerce_numbers_to_str=True):
    exp: str | None
    obj_id: str | list[str] | None = None
    anno_id: list[str] | None = None

    @property
    def objects(self) -> tuple[str, ...] | None:
        """The objects that the expression means, if the data set says."""
        objects = [self.obj_id] if isinstance(self.obj_id, str) else self.obj_id
        return None if objects is None else tuple(sorted(objects))


class VideoEntry(BaseModel):
    expressions: dict[str, Expression]
    frames: list[str] | None = None


@dataclass(frozen=True)
class Truth:
    """One frame's annotation."""

    masks: Mapping[str, Pixels]
    """By expression id. One that is not scored on this frame is left out."""
    labels: NDArray[np.uint8] | None = None
    """The picture of object numbers, if the data set has one. It may hold objects that no expression means."""


Truths = Mapping[str, Callable[[], Truth]]
"""The scored frames of a video, in order, each read when it is called."""


@dataclass(frozen=True)
class Dataset(ABC):
    videos: Mapping[str, VideoEntry]
    """Those of the listed videos that are on disk."""
    protocol: str
    """Its own."""
    formats: Sequence[str]
    """The submissions that suit it, its own first."""

    def __post_init__(self) -> None:
        for name, entry in self.videos.items():
            require_plain_name(name, "video name")
            for id_ in entry.expressions:
                require_plain_name(id_, "query id")
            for frame in entry.frames or ():
                require_plain_name(frame, "frame name")

    @abstractmethod
    def open(self, video: str, cache: Cache) -> Video: ...

    @abstractmethod
    def video_path(self, video: str) -> Path:
        """Its file, or its folder of frames."""

    @abstractmethod
    def annotations_path(self, video: str) -> Path:
        """The file or the folder that ``truths`` reads."""

    def stamp(self, video: str) -> str:
        """Return a hash that changes whenever the video's truth does."""
        return hash_of([stamp_of(self.annotations_path(video)), self.videos[video].model_dump()])

    @abstractmethod
    def truths(self, video: str) -> Truths:
        """Raises ``UsageError`` if the data set has no annotations for the video."""

    def frames_and_size(self, video: str) -> tuple[Sequence[str], tuple[int, int]]:
        """Return the video's frame names and size, without reading it all."""
        raise UsageError("this data set has no challenge to submit to: score it instead")

    @property
    def objects_are_present(self) -> bool:
        """Only MeViS, and a user's own data in its layout, may describe an object that is not in the video."""
        return "mevis" not in self.formats

    def jobs(self) -> list[Job]:
        return [
            Job(
                name,
                partial(self.open, name),
                [Query(id_, said.exp, is_present=self.objects_are_present) for id_, said in entry.expressions.items()],
                partial(len, entry.frames or ()),
                self.video_path(name),
            )
            for name, entry in self.videos.items()
        ]


def annotators(entry: VideoEntry) -> list[dict[int, str]] | None:
    """Return each annotator's expression for each object, taking an object's k-th to be the k-th annotator's.

    None if the expressions do not divide so.
    """
    by_object = defaultdict(list)
    for id_, expression in entry.expressions.items():
        if len(objects := expression.objects or ()) != 1 or not objects[0].isdecimal():
            return None
        by_object[int(objects[0])].append(id_)
    if len({len(ids) for ids in by_object.values()}) != 1:
        return None
    return [dict(zip(by_object, ids, strict=True)) for ids in zip(*by_object.values(), strict=True)]
