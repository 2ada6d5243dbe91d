"""What every propagator does, whichever network follows the objects."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from sayseg.errors import InputError
from sayseg.stages.mask import Mask
from sayseg.stages.propagate.bidirectional import TrackedObject, propagate_both_ways
from sayseg.stages.propagate.tracker import TrackingModel
from sayseg.stages.query import Query
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Cache, Step, StepContext
from sayseg.stages.track import Track

Seed = tuple[int, Mask]


class Propagate(Step, frozen=True):
    input: str
    keyframe_from: str | None = None
    """A step whose choice of keyframe is used instead of the input's own. The mask is still the input's."""
    recover: bool = False
    """Whether the input's other frames say what to do about a lost object: start again from them, or stop looking."""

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
        # The seed, not the query: sentences that find the same object share one track.
        seed = self._seed(context, query)
        start = [seed[0], seed[1].counts] if seed else bool(context.tracks[self.input][query.id].masks)
        detections = [[index, mask.counts] for index, mask in sorted(self._detections(context, query).items())]
        return [
            "propagate",
            self.identity(context.cache),
            start,
            *([detections, context.video.times] if detections else ()),
        ]

    def run(self, context: StepContext, queries: Sequence[Query]) -> Iterator[tuple[Query, Track]]:
        size, length = context.video.size, len(context.video.frames)
        objects = {}
        for query in queries:
            if seed := self._seed(context, query):
                key = ["unfinished", context.video.digest, context.runtime.identity, self.cache_key(context, query)]
                objects[query] = TrackedObject(context, key, *seed, self._detections(context, query))
            elif context.tracks[self.input][query.id].masks:  # looked for, and not there
                yield query, Track(size, length, dict.fromkeys(range(length), Mask.empty(size)))
            else:  # never looked for, so it goes on abstaining
                yield query, Track(size, length, {})
        if objects and length > 1:
            propagate_both_ways(context, self.tracking_model(context.runtime), [*objects.values()])
        for query, tracked in objects.items():
            yield query, Track(size, length, tracked.masks, seeded_at=tracked.keyframe)
            tracked.discard_saved()  # only now, when the whole track is in the cache

    def _seed(self, context: StepContext, query: Query) -> Seed | None:
        track = context.tracks[self.input][query.id]
        if (forced := query.keyframe_in(context.video)) is not None:
            if not (mask := track.masks.get(forced)) or not mask.area:
                raise InputError(f"step {self.input} has nothing on its keyframe, {context.video.frames[forced]}")
            return forced, mask
        for chooser in reversed(self.inputs):  # a borrowed keyframe where the input is blank would track nothing
            keyframe = context.tracks[chooser][query.id].keyframe
            if keyframe is not None and (mask := track.masks.get(keyframe)) and mask.area:
                return keyframe, mask
        return None

    def _detections(self, context: StepContext, query: Query) -> Mapping[int, Mask]:
        return context.tracks[self.input][query.id].masks if self.recover else {}
