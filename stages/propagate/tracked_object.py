"""One object's masks, which the cache keeps apart from the queries that hold it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from sayseg.stages.mask import Mask
from sayseg.stages.propagate import recovery
from sayseg.stages.propagate.object_tracker import ObjectTracker, VideoFrame
from sayseg.stages.propagate.tracker import TrackingModel
from sayseg.stages.step import StepContext
from sayseg.stages.track import Track

_FINISHED, _UNFINISHED = "objects", "progress"  # kinds of cache entry


@dataclass(frozen=True)
class Seed:
    """All that a tracker is told about an object."""

    keyframe: int
    mask: Mask
    detections: Mapping[int, Mask]
    """There are none without ``recover``. With it, the keyframe's mask is among them."""

    @property
    def cache_key(self) -> list[Any]:
        detections = [[index, mask.counts] for index, mask in sorted(self.detections.items())]
        return [self.keyframe, self.mask.counts, *([recovery.VERSION, detections] if detections else ())]


class TrackedObject:
    """One object, with the masks that it has so far. They cover its keyframe and grow forwards, then backwards."""

    def __init__(self, context: StepContext, model_identity: Any, seed: Seed) -> None:
        self._cache, self._video, self.seed = context.cache, context.video, seed
        self._key = [context.video.digest, context.runtime.identity, model_identity, seed.cache_key]
        self.masks = {seed.keyframe: replace(seed.mask, confidence=1.0)}
        self._saved = self._cache.load(_FINISHED, self._key) or self._cache.load(_UNFINISHED, self._key)
        if self._saved:
            self.masks = dict(Track.from_json(json.loads(self._saved.pop("track"))).masks)

    @property
    def is_complete(self) -> bool:
        return len(self.masks) == len(self._video.frames)

    def start(self, model: TrackingModel[Any], frame: VideoFrame[Any], direction: int) -> ObjectTracker[Any]:
        """Return a tracker that stands on the last frame which the object has reached in that direction."""
        if self.seed.detections:
            tracker: ObjectTracker[Any] = recovery.RecoveringTracker(
                model.new_tracker(), self.seed.detections, direction
            )
        else:
            tracker = ObjectTracker(model.new_tracker())
        if frame.index == self.seed.keyframe:
            tracker.start(frame, self.seed.mask)
        else:
            tracker.load(self._saved)
        self._saved = {}
        return tracker

    def save(self, tracker: ObjectTracker[Any]) -> None:
        if state := tracker.save():
            self._save(_UNFINISHED, state)

    def finish(self, remaining: range) -> None:
        """End one direction. The object is absent from the frames that remain in it."""
        self.masks |= dict.fromkeys(remaining, Mask.empty(self._video.size))
        self._save(_FINISHED if self.is_complete else _UNFINISHED, {})
        if self.is_complete:
            self._cache.discard(_UNFINISHED, self._key)

    def _save(self, kind: str, tracker_state: Mapping[str, bytes]) -> None:
        track = Track(self._video.size, len(self._video.frames), self.masks)
        self._cache.save(kind, self._key, {"track": json.dumps(track.to_json()).encode(), **tracker_state})
