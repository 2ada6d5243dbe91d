"""What every propagator does, whichever network follows the objects."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, ClassVar

from sayseg.errors import InputError
from sayseg.stages.mask import Mask
from sayseg.stages.propagate.pursuit import Pursuit, Tracker
from sayseg.stages.query import Query
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Memory, Scene, Step
from sayseg.stages.track import Track
from sayseg.stages.video import read_ahead

Seed = tuple[int, Mask]


class Propagate(Step, frozen=True):
    input: str
    keyframe_from: str | None = None
    """A step whose choice of keyframe is used instead of the input's own. The mask is still the input's."""
    recover: bool = False
    """Whether the input's other frames say what to do about a lost object: start again from them, or stop looking."""

    uses_keyframes: ClassVar[bool] = True

    @abstractmethod
    def identity(self, memory: Memory) -> Any:
        """Return the version, weights and settings that decide the masks."""

    @abstractmethod
    def tracker(self, runtime: Runtime) -> Tracker[Any]: ...

    @property
    def inputs(self) -> Sequence[str]:
        return [self.input, self.keyframe_from] if self.keyframe_from else [self.input]

    def decided_by(self, scene: Scene, query: Query) -> Any:
        # The seed, not the query: sentences that find the same object share one track.
        seed = self._seed(scene, query)
        start = [seed[0], seed[1].counts] if seed else bool(scene.tracks[self.input][query.id].masks)
        sightings = [[index, mask.counts] for index, mask in sorted(self._sightings(scene, query).items())]
        return ["propagate", self.identity(scene.memory), start, *([sightings, scene.video.times] if sightings else ())]

    def run(self, scene: Scene, queries: Sequence[Query]) -> Iterator[tuple[Query, Track]]:
        size, length = scene.video.size, len(scene.video.frames)
        seeds = {}
        for query in queries:
            if seed := self._seed(scene, query):
                seeds[query] = seed
            elif scene.tracks[self.input][query.id].masks:  # looked for, and not there
                yield query, Track(size, length, dict.fromkeys(range(length), Mask.empty(size)))
            else:  # never looked for, so it goes on abstaining
                yield query, Track(size, length, {})
        for query, masks in self._sweep(scene, seeds).items():
            yield query, Track(size, length, masks, seeded_at=seeds[query][0])

    def _seed(self, scene: Scene, query: Query) -> Seed | None:
        track = scene.tracks[self.input][query.id]
        if (forced := query.keyframe_in(scene.video)) is not None:
            if not (mask := track.masks.get(forced)) or not mask.area:
                raise InputError(f"step {self.input} has nothing on its keyframe, {scene.video.frames[forced]}")
            return forced, mask
        for chooser in reversed(self.inputs):  # a borrowed keyframe where the input is blank would track nothing
            keyframe = scene.tracks[chooser][query.id].keyframe
            if keyframe is not None and (mask := track.masks.get(keyframe)) and mask.area:
                return keyframe, mask
        return None

    def _sightings(self, scene: Scene, query: Query) -> Mapping[int, Mask]:
        return scene.tracks[self.input][query.id].masks if self.recover else {}

    def _sweep(self, scene: Scene, seeds: Mapping[Query, Seed]) -> dict[Query, dict[int, Mask]]:
        """Go through the video once each way. An object joins when its keyframe comes by."""
        masks = {query: {keyframe: replace(mask, confidence=1.0)} for query, (keyframe, mask) in seeds.items()}
        video, length = scene.video, len(scene.video.frames)
        if not seeds or length == 1:
            return masks
        tracker = self.tracker(scene.runtime)
        keyframes = [keyframe for keyframe, _ in seeds.values()]
        done, total = 0, len(seeds) * (length - 1)
        scene.progress(done, total)
        for indices in range(min(keyframes), length), range(max(keyframes), -1, -1):
            if len(indices) == 1:
                continue
            pursuits: dict[Query, Pursuit] = {}
            for index, picture in zip(indices, read_ahead(video, indices), strict=True):
                with scene.runtime.computing():
                    frame = cache(partial(tracker.encode, picture))
                    for query, pursuit in pursuits.items():
                        masks[query][index] = pursuit.step(index, frame)
                    done += len(pursuits)
                    for query, (keyframe, seed) in seeds.items():
                        if keyframe == index != indices[-1]:
                            pursuits[query] = Pursuit(tracker, video, self._sightings(scene, query))
                            pursuits[query].start(index, frame, seed)
                scene.progress(done, total)
        return masks
