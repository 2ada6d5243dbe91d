"""What every propagator does, whichever network follows the objects."""

import json
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal

from sayseg.errors import InputError
from sayseg.stages.propagate import separation
from sayseg.stages.propagate.bidirectional import propagate_both_ways
from sayseg.stages.propagate.tracked_object import Seed, TrackedObject
from sayseg.stages.propagate.tracker import TrackingModel
from sayseg.stages.query import Query
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Cache, Step, StepContext
from sayseg.stages.track import Instance, Track, require_few_objects


class Propagate(Step, frozen=True):
    input: str
    keyframe_from: str | None = None
    """A step whose choice of keyframe is used instead of the input's own. The mask is still the input's."""
    recover: bool | Literal["keyframe"] = False
    """Whether the tracker's masks are checked against each object's motion, colours and other masks in the input.

    With "keyframe", the input's other masks are not used.
    """

    uses_keyframes: ClassVar[bool] = True

    @abstractmethod
    def identity(self, cache: Cache) -> Any:
        """Return the version, weights and settings that decide the masks."""

    @abstractmethod
    def tracking_model(self, runtime: Runtime) -> TrackingModel[Any]: ...

    @property
    def inputs(self) -> Sequence[str]:
        return [self.input, self.keyframe_from] if self.keyframe_from else [self.input]

    def cache_key(self, context: StepContext, query: Query) -> Any:
        # The seeds, not the query: sentences that find the same objects share one track.
        track, seeds = context.tracks[self.input][query.id], self._seeds(context, query)
        starts: list[Any] = [seed.cache_key for seed in seeds.values()] or [bool(track.masks)]
        key = ["propagate", self.identity(context.cache), *starts]
        if track.instances:
            key.append([separation.VERSION, [[each.id, each.label] for each in track.instances if each.id in seeds]])
        if track.probability is not None:
            key.append(track.probability)
        return key

    def run(self, context: StepContext, queries: Sequence[Query]) -> Iterator[tuple[Query, Track]]:
        identity = self.identity(context.cache)
        distinct: dict[str, TrackedObject] = {}
        objects: dict[Query, dict[int, TrackedObject]] = {query: {} for query in queries}
        for query in queries:
            for id_, seed in self._seeds(context, query).items():
                if (key := json.dumps(seed.cache_key)) not in distinct:
                    distinct[key] = TrackedObject(context, identity, seed)
                objects[query][id_] = distinct[key]
        if not all(tracked.is_complete for tracked in distinct.values()):
            propagate_both_ways(context, self.tracking_model(context.runtime), [*distinct.values()])
        for query in queries:
            yield query, _propagated(context.tracks[self.input][query.id], objects[query])

    def _seeds(self, context: StepContext, query: Query) -> dict[int, Seed]:
        """Return the seed of each of the input's objects that is visible somewhere, by its id."""
        objects = context.tracks[self.input][query.id].objects
        require_few_objects(len(objects))
        forced = query.keyframe_in(context.video)
        if forced is not None and not any(_is_visible(each, forced) for each in objects):
            raise InputError(f"step {self.input} has nothing on its keyframe, {context.video.frames[forced]}")
        borrowed = context.tracks[self.keyframe_from][query.id].keyframe if self.keyframe_from else None
        seeds = {}
        for each in objects:
            # A keyframe on which the object is blank would track nothing.
            usable = [
                index for index in (forced, borrowed, each.keyframe) if index is not None and _is_visible(each, index)
            ]
            if usable:
                seeds[each.id] = self._seed(each, usable[0])
        return seeds

    def _seed(self, instance: Instance, keyframe: int) -> Seed:
        mask = instance.masks[keyframe]
        detections = {keyframe: mask} if self.recover == "keyframe" else instance.masks if self.recover else {}
        return Seed(keyframe, mask, detections)


def _is_visible(instance: Instance, index: int) -> bool:
    return index in instance.masks and instance.masks[index].area > 0


def _propagated(source: Track, tracked: Mapping[int, TrackedObject]) -> Track:
    """Return the input track with its objects' masks replaced by the tracked ones, which are given by id."""
    objects = [
        replace(each, masks=tracked[each.id].masks, seeded_at=tracked[each.id].seed.keyframe)
        for each in source.objects
        if each.id in tracked
    ]
    if len(objects) > 1:
        objects = separation.separate(objects, {id_: each.seed.detections for id_, each in tracked.items()})
    examined = range(source.length) if source.masks else ()  # a track that never looked goes on abstaining
    track = Track.of_objects(source.size, source.length, objects, examined, probability=source.probability)
    return track if source.instances else replace(track, instances=())
