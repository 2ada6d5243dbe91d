"""The one kind of step that a recipe is made of."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar

from pydantic import BaseModel

from sayseg.errors import InputError
from sayseg.stages.checkpoint import Weights
from sayseg.stages.query import Query
from sayseg.stages.runtime import Runtime
from sayseg.stages.track import Track
from sayseg.stages.video import Video

T = TypeVar("T")


class Cache(Protocol):
    """What a step may ask of the cache, for the work it shares between queries."""

    def get_or_compute(self, kind: str, cache_key: Any, compute: Callable[[], Any]) -> Any:
        """Return the JSON value stored for ``cache_key``, computing and storing it if there is none."""

    def digest(self, files: Sequence[Path]) -> str:
        """Return a hash of the files' contents."""

    def save(self, kind: str, cache_key: Any, parts: Mapping[str, bytes]) -> None:
        """Store unfinished work, in place of what was stored for ``cache_key`` before."""

    def load(self, kind: str, cache_key: Any) -> dict[str, bytes]:
        """Return what was saved last, or nothing."""

    def discard(self, kind: str, cache_key: Any) -> None: ...


@dataclass(frozen=True)
class StepContext:
    """All that a step sees: a video, all its queries, and the tracks made so far."""

    video: Video
    queries: Sequence[Query]
    """Those that no earlier step has failed."""
    tracks: Mapping[str, Mapping[str, Track]]
    """By step name, then by query id."""
    keys: Mapping[str, Mapping[str, str]]
    """Likewise, a hash that stands for each track."""
    runtime: Runtime
    cache: Cache
    progress: Callable[[int, int], None]
    """Takes how much of the step's work is done, and how much there is."""


class Step(BaseModel, ABC, frozen=True, extra="forbid", defer_build=True):
    """A step's fields are its settings, as a recipe spells them."""

    version: ClassVar[int]
    """To be raised whenever the code changes what the step computes."""
    uses_models: ClassVar[bool] = True
    """Whether device and precision can change the result."""
    uses_keyframes: ClassVar[bool] = False
    """Whether a keyframe that the user chose changes the result."""

    @property
    def full_version(self) -> str:
        """The version, with a hash of any fitted weights or word lists that the step's source holds."""
        return str(self.version)

    @property
    def inputs(self) -> Sequence[str]:
        """The names of the steps whose tracks this one reads."""
        return ()

    @property
    def weights(self) -> Sequence[Weights]:
        """Every model that the step may load."""
        return ()

    def check(self) -> None:
        """Raise ``UsageError`` if a checkpoint would not load. It is called before any step has work to lose."""

    @abstractmethod
    def cache_key(self, context: StepContext, query: Query) -> Any:
        """Return, as JSON, everything but the video and the runtime that decides this query's track.

        Queries that return the same share one track, in a run and in the cache. So it must hold the version.
        Raise ``InputError`` to fail the query.
        """

    @abstractmethod
    def run(self, context: StepContext, queries: Sequence[Query]) -> Iterator[tuple[Query, Track | InputError]]:
        """Yield each of these queries with its track, or with why it has none, as soon as that is known."""


def attempt[T](work: Callable[[StepContext, Query], T], context: StepContext, query: Query) -> T | InputError:
    """Return the result of work on one query, or why that query fails."""
    try:
        return work(context, query)
    except InputError as error:
        return error
