"""Going through a video once each way with all its objects, and saving their progress on the way."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from sayseg.stages.mask import Mask
from sayseg.stages.propagate.pursuit import Pursuit, Tracker
from sayseg.stages.step import Scene
from sayseg.stages.track import Track
from sayseg.stages.video import read_ahead

_KIND = "progress"
_SAVE_EVERY = 2.0  # seconds,
_SAVING_SHARE = 0.01  # or less often if saving would take more of the time than this


class Tracked:
    """One object, with the masks that it has so far. They cover its keyframe and grow forwards, then backwards."""

    def __init__(self, scene: Scene, key: Any, keyframe: int, seed: Mask, sightings: Mapping[int, Mask]) -> None:
        self._scene, self._key, self._sightings, self.keyframe = scene, key, sightings, keyframe
        self._saved = scene.memory.load(_KIND, key)
        self.masks = {keyframe: replace(seed, confidence=1.0)}
        if self._saved:
            self.masks = dict(Track.from_json(json.loads(self._saved["track"])).masks)

    def pursue(self, tracker: Tracker[Any], index: int, frame: Callable[[], Any]) -> Pursuit:
        """Take the object up on the last frame that it has reached in one direction."""
        pursuit = Pursuit(tracker, self._scene.video, self._sightings)
        if index == self.keyframe:
            pursuit.start(index, frame, self.masks[index])
        else:
            pursuit.resume(self._saved)
        self._saved = {}
        return pursuit

    def save(self, pursuit: Pursuit) -> None:
        track = Track(self._scene.video.size, len(self._scene.video.frames), self.masks)
        self._scene.memory.save(_KIND, self._key, {"track": json.dumps(track.to_json()).encode(), **pursuit.save()})

    def discard_saved(self) -> None:
        self._scene.memory.discard(_KIND, self._key)


def sweep(scene: Scene, tracker: Tracker[Any], objects: Sequence[Tracked]) -> None:
    """Give every object a mask on every frame. Each joins when the last frame that it has reached comes by."""
    last = len(scene.video.frames) - 1
    done, total = sum(len(tracked.masks) - 1 for tracked in objects), len(objects) * last
    scene.progress(done, total)
    next_save = time.monotonic() + _SAVE_EVERY
    for furthest, hindmost, end, direction in (max, min, last, 1), (min, max, 0, -1):
        joins = {tracked: index for tracked in objects if (index := furthest(tracked.masks)) != end}
        if not joins:
            continue
        indices = range(hindmost(joins.values()), end + direction, direction)
        pursuits: dict[Tracked, Pursuit] = {}
        for index, picture in zip(indices, read_ahead(scene.video, indices), strict=True):
            with scene.runtime.computing():
                frame = cache(partial(tracker.encode, picture))
                for tracked, pursuit in pursuits.items():
                    tracked.masks[index] = pursuit.step(index, frame)
                done += len(pursuits)
                pursuits |= {each: each.pursue(tracker, index, frame) for each in joins if joins[each] == index}
            if (started := time.monotonic()) >= next_save:
                for tracked, pursuit in pursuits.items():
                    tracked.save(pursuit)
                next_save = started + max(_SAVE_EVERY, (time.monotonic() - started) / _SAVING_SHARE)
            scene.progress(done, total)
