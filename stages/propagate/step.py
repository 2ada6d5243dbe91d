"""What every propagator does, whichever network follows the objects."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeVar

from sayseg.errors import InputError
from sayseg.stages.mask import Mask, Pixels
from sayseg.stages.query import Query
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Memory, Scene, Step
from sayseg.stages.track import Track
from sayseg.stages.video import Picture

Frame = TypeVar("Frame")
Seed = tuple[int, Mask]


class Tracker(Protocol[Frame]):
    def encode(self, picture: Picture) -> Frame:
        """Do the work on a frame that all objects share."""
        ...

    def follow(self, frame: Frame, seed: Pixels) -> Callable[[Frame], Mask]:
        """Start on one object. The result takes each next frame in turn and returns the object's mask in it."""
        ...


class Propagate(Step, frozen=True):
    input: str
    keyframe_from: str | None = None
    """A step whose choice of keyframe is used instead of the input's own. The mask is still the input's."""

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
        return ["propagate", self.identity(scene.memory), start]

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
        for (query, (keyframe, _)), masks in zip(seeds.items(), self._sweep(scene, [*seeds.values()]), strict=True):
            yield query, Track(size, length, masks, seeded_at=keyframe)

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

    def _sweep(self, scene: Scene, seeds: Sequence[Seed]) -> list[dict[int, Mask]]:
        """Go through the video once each way. An object joins when its keyframe comes by."""
        masks = [{keyframe: replace(mask, confidence=1.0)} for keyframe, mask in seeds]
        length = len(scene.video.frames)
        if not seeds or length == 1:
            return masks
        tracker = self.tracker(scene.runtime)
        keyframes = [keyframe for keyframe, _ in seeds]
        done, total = 0, len(seeds) * (length - 1)
        scene.progress(done, total)
        for indices in range(min(keyframes), length), range(max(keyframes), -1, -1):
            if len(indices) == 1:
                continue
            followers: dict[int, Callable[[Any], Mask]] = {}
            for index, picture in zip(indices, scene.video.read(indices), strict=True):
                with scene.runtime.computing():
                    frame = tracker.encode(picture)
                    for number, follower in followers.items():
                        masks[number][index] = follower(frame)
                    done += len(followers)
                    for number, (keyframe, seed) in enumerate(seeds):
                        if keyframe == index != indices[-1]:
                            followers[number] = tracker.follow(frame, seed.decode())
                scene.progress(done, total)
        return masks
