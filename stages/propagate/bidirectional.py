"""Going through a video once each way with many objects, and saving their progress on the way."""

import time
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import batched
from typing import Any

from sayseg.stages.propagate.object_tracker import ObjectTracker, VideoFrame
from sayseg.stages.propagate.tracked_object import TrackedObject
from sayseg.stages.propagate.tracker import TrackingModel
from sayseg.stages.step import StepContext
from sayseg.stages.video import read_ahead

_MOST_TRACKERS = 16  # at a time, as each has a memory bank. More objects take more passes through the video.
_SAVE_EVERY = 2.0  # seconds,
_SAVING_SHARE = 0.01  # or less often if saving would take more of the time than this

type _Trackers = dict[TrackedObject, ObjectTracker[Any]]


def propagate_both_ways(context: StepContext, model: TrackingModel[Any], objects: Sequence[TrackedObject]) -> None:
    """Give every object a mask on every frame."""

    def report_progress() -> None:
        done = sum(len(tracked.masks) - 1 for tracked in objects)
        context.progress(done, len(objects) * (len(context.video.frames) - 1))

    report_progress()
    next_save = time.monotonic() + _SAVE_EVERY
    # Objects whose keyframes are close are mostly in view together, and so share the most encoded frames.
    unfinished = sorted((each for each in objects if not each.is_complete), key=lambda each: each.seed.keyframe)
    for group in batched(unfinished, _MOST_TRACKERS, strict=False):
        for direction in 1, -1:
            for trackers in _track_one_way(context, model, group, direction):
                if (started := time.monotonic()) >= next_save:
                    _save(trackers)
                    next_save = started + max(_SAVE_EVERY, (time.monotonic() - started) / _SAVING_SHARE)
                report_progress()


def _track_one_way(
    context: StepContext, model: TrackingModel[Any], objects: Sequence[TrackedObject], direction: int
) -> Iterator[_Trackers]:
    """Yield the live trackers after each frame. An object joins when the last frame that it has reached comes by."""
    furthest, hindmost, end = (max, min, len(context.video.frames) - 1) if direction > 0 else (min, max, 0)
    joins_at = {tracked: index for tracked in objects if (index := furthest(tracked.masks)) != end}
    if not joins_at:
        return
    indices = range(hindmost(joins_at.values()), end + direction, direction)
    trackers: _Trackers = {}
    for index, picture in zip(indices, read_ahead(context.video, indices), strict=True):
        frame = VideoFrame(index, picture, cache(partial(model.encode, picture)))
        with context.runtime.computing():
            _step(trackers, frame, remaining=range(index + direction, end + direction, direction))
            for tracked in [each for each in joins_at if joins_at[each] == index]:
                trackers[tracked] = tracked.start(model, frame, direction)
                del joins_at[tracked]
        yield trackers
        if not trackers and not joins_at:
            return


def _step(trackers: _Trackers, frame: VideoFrame[Any], remaining: range) -> None:
    """Move every tracker on to the frame, and release those that have nothing more to do."""
    for tracked, tracker in [*trackers.items()]:
        tracked.masks[frame.index] = tracker.step(frame)
        if not remaining or tracker.is_finished(frame.index):
            tracked.finish(remaining)
            del trackers[tracked]


def _save(trackers: _Trackers) -> None:
    for tracked, tracker in trackers.items():
        tracked.save(tracker)
