"""Going through a video once each way with all its objects, and saving their progress on the way."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from sayseg.stages.mask import Mask
from sayseg.stages.propagate.recovery import RecoveringTracker
from sayseg.stages.propagate.tracker import TrackingModel
from sayseg.stages.step import StepContext
from sayseg.stages.track import Track
from sayseg.stages.video import read_ahead

_KIND = "progress"
_SAVE_EVERY = 2.0  # seconds,
_SAVING_SHARE = 0.01  # or less often if saving would take more of the time than this


class TrackedObject:
    """One object, with the masks that it has so far. They cover its keyframe and grow forwards, then backwards."""

    def __init__(self, context: StepContext, key: Any, keyframe: int, seed: Mask, detections: Mapping[int, Mask]):
        self._context, self._key, self._detections, self.keyframe = context, key, detections, keyframe
        self._saved = context.cache.load(_KIND, key)
        self.masks = {keyframe: replace(seed, confidence=1.0)}
        if self._saved:
            self.masks = dict(Track.from_json(json.loads(self._saved["track"])).masks)

    def start(self, model: TrackingModel[Any], index: int, frame: Callable[[], Any]) -> RecoveringTracker[Any]:
        """Return a tracker that stands on the last frame which the object has reached in one direction."""
        tracker = RecoveringTracker(model.new_tracker(), self._context.video, self._detections)
        if index == self.keyframe:
            tracker.step(index, frame, prompt=self.masks[index])
        else:
            tracker.load(self._saved)
        self._saved = {}
        return tracker

    def save(self, tracker: RecoveringTracker[Any]) -> None:
        if state := tracker.save():
            track = Track(self._context.video.size, len(self._context.video.frames), self.masks)
            self._context.cache.save(_KIND, self._key, {"track": json.dumps(track.to_json()).encode(), **state})

    def discard_saved(self) -> None:
        self._context.cache.discard(_KIND, self._key)


def propagate_both_ways(context: StepContext, model: TrackingModel[Any], objects: Sequence[TrackedObject]) -> None:
    """Give every object a mask on every frame. Each joins when the last frame that it has reached comes by."""
    last = len(context.video.frames) - 1
    done, total = sum(len(tracked.masks) - 1 for tracked in objects), len(objects) * last
    context.progress(done, total)
    next_save = time.monotonic() + _SAVE_EVERY
    for furthest, hindmost, end, direction in (max, min, last, 1), (min, max, 0, -1):
        joins_at = {tracked: index for tracked in objects if (index := furthest(tracked.masks)) != end}
        if not joins_at:
            continue
        indices = range(hindmost(joins_at.values()), end + direction, direction)
        trackers: dict[TrackedObject, RecoveringTracker[Any]] = {}
        for index, picture in zip(indices, read_ahead(context.video, indices), strict=True):
            with context.runtime.computing():
                frame = cache(partial(model.encode, picture))
                for tracked, tracker in trackers.items():
                    tracked.masks[index] = tracker.step(index, frame)
                done += len(trackers)
                trackers |= {each: each.start(model, index, frame) for each in joins_at if joins_at[each] == index}
            if (started := time.monotonic()) >= next_save:
                for tracked, tracker in trackers.items():
                    tracked.save(tracker)
                next_save = started + max(_SAVE_EVERY, (time.monotonic() - started) / _SAVING_SHARE)
            context.progress(done, total)
