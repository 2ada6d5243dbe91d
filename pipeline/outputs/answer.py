"""What a run gives for one query on one video."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sayseg.errors import InputError
from sayseg.stages.query import Query
from sayseg.stages.track import Track


@dataclass(frozen=True)
class FoundObject:
    """One of the objects that a query means."""

    id: int
    label: str
    keyframe: int
    track: Track = field(repr=False)
    """This object alone."""

    @property
    def masks(self) -> NDArray[np.bool_]:
        """Its masks as (frames, height, width), decoded at each access. ``track.pixels(i)`` gives one frame."""
        return self.track.to_array()

    @property
    def boxes(self) -> list[tuple[int, int, int, int] | None]:
        """For each frame its left, top, right and bottom, or None. The last two lie just outside the mask."""
        masks = map(self.track.masks.get, range(self.track.length))
        return [mask.box if mask and mask.area else None for mask in masks]


@dataclass(frozen=True)
class Answer:
    video: str
    query: Query
    frames: Sequence[str] = field(default=(), repr=False)
    """The name of each frame."""
    steps: Mapping[str, Track] = field(default_factory=dict, repr=False)
    """Every step's track, in the order they ran."""
    seconds: Mapping[str, float] = field(default_factory=dict, repr=False)
    """For each step that was not cached, its time on this video, for all the queries together."""
    error: str | None = None
    keys: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Where each step's track is in the cache."""

    @property
    def track(self) -> Track:
        """The last step's track. Raises ``InputError`` if the query failed."""
        if self.error is not None:
            raise InputError(f"{self.video}, query {self.query.id}: {self.error}")
        return [*self.steps.values()][-1]

    @property
    def masks(self) -> NDArray[np.bool_]:
        """All the masks as (frames, height, width), decoded at each access. ``track.pixels(i)`` gives one frame."""
        return self.track.to_array()

    @property
    def objects(self) -> list[FoundObject]:
        """The objects whose union ``masks`` is."""
        size, length = self.track.size, self.track.length
        return [
            FoundObject(each.id, each.label, each.keyframe, Track(size, length, each.masks, seeded_at=each.seeded_at))
            for each in self.track.objects
            if each.keyframe is not None
        ]

    @property
    def found(self) -> bool:
        return self.track.found

    @property
    def heard(self) -> str | None:
        """The words in the query's recording."""
        return next((track.notes["heard"] for track in self.steps.values() if "heard" in track.notes), None)

    @property
    def keyframe(self) -> int | None:
        return self.track.keyframe

    @property
    def confidence(self) -> float:
        """The chance that the answer is right, be it "not found", if the referrer gives one.

        Otherwise it is how sure the first step that found something was of its keyframe. The last step would not
        tell, as a tracker is always sure of its own prompt.
        """
        if self.track.probability is not None or not self.found:
            return self.track.confidence
        return next((track.confidence for track in self.steps.values() if track.found), 0.0)

    @property
    def agreement(self) -> float:
        """The final masks' mean overlap with those of the step that differs most, on the frames that it examined."""
        return min((self.track.overlap(track) for track in [*self.steps.values()][:-1]), default=1.0)
