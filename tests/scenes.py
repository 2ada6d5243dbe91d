"""Generated scenes in which objects cross, hide, leave and return."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar
from weakref import WeakSet

import cv2
import numpy as np

from sayseg.pipeline.cache import DiskCache
from sayseg.pipeline.execution.runner import Runner
from sayseg.pipeline.video.pictures import FrameArray
from sayseg.stages.mask import Mask
from sayseg.stages.propagate.sam2 import Sam2Propagate
from sayseg.stages.query import Query
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Step
from sayseg.stages.track import Instance, Track

RED, DARK_RED, GREEN = (220, 30, 30), (170, 30, 30), (30, 220, 30)
SIZE = 120, 240
NOTHING = np.zeros(SIZE, bool)


def scenery(seed, height, width):
    """A smooth random background around a colour of its own."""
    draw = np.random.default_rng(seed)
    coarse = draw.uniform(50, 200, 3) + draw.normal(0, 15, (height // 8, width // 8, 1))
    return cv2.resize(coarse.clip(0, 255).astype(np.uint8), (width, height))


def square(left, top, side=12):
    pixels = NOTHING.copy()
    pixels[max(0, top) : max(0, top + side), max(0, left) : max(0, left + side)] = True
    return pixels


def walk(length, left, top, step=0, frames=None, side=12):
    """The masks of a square that moves sideways. It is seen on ``frames``, and is at ``left`` on frame 0."""
    return np.stack([square(left + step * n, top, side) & (frames is None or n in frames) for n in range(length)])


def film(*actors):
    """Paint each (masks, colour) over those before it."""
    frames = np.full((len(actors[0][0]), *SIZE, 3), 90, np.uint8)
    for masks, colour in actors:
        frames[masks] = colour
    return frames


class NearestBlob:
    """A tracker with SAM 2's fault: when its object is gone, it takes the nearest thing of a similar colour."""

    def __init__(self):
        self.prompts = self.steps = self.most_alive = 0
        self._alive = WeakSet()

    def encode(self, picture):
        return picture.astype(np.int16)

    def new_tracker(self):
        self._alive.add(tracker := _BlobTracker(self))
        self.most_alive = max(self.most_alive, len(self._alive))
        return tracker


class _BlobTracker:
    def __init__(self, model):
        self.model = model

    def step(self, frame, prompt=None):
        if prompt is not None:
            self.model.prompts += 1
            self.colour, self.place = np.median(frame[prompt], axis=0), np.argwhere(prompt).mean(0)[::-1]
            return Mask.encode(prompt, 1)
        self.model.steps += 1
        similar = cv2.inRange(frame, self.colour - 59, self.colour + 59)
        count, labels, _, centres = cv2.connectedComponentsWithStats(similar)
        if count == 1:
            return Mask.empty(SIZE)
        nearest = 1 + np.linalg.norm(centres[1:] - self.place, axis=1).argmin()
        self.place = centres[nearest]
        return Mask.encode(labels == nearest, 0.5)

    def save(self):
        return np.concat([self.colour, self.place]).tobytes()

    def load(self, saved):
        self.colour, self.place = np.split(np.frombuffer(saved), [3])


class Blobs(Sam2Propagate, frozen=True):
    propagate: str = "sam2.1-tiny"
    input: str = "coarse"
    model: Any

    uses_models: ClassVar[bool] = False

    def tracking_model(self, runtime):
        return self.model


class Given(Step, frozen=True):
    tracks: Any

    uses_models: ClassVar[bool] = False

    def cache_key(self, context, query):
        return self.tracks[query.id].to_json()

    def run(self, context, queries):
        return ((query, self.tracks[query.id]) for query in queries)


def detected(masks, frames, absent=(), id_=1, label="square"):
    """An object with its masks on ``frames``, of which the first is its keyframe, and empty ones on ``absent``."""
    detections = {n: Mask.encode(masks[n], 0.9) for n in frames} | dict.fromkeys(absent, Mask.empty(SIZE))
    return Instance(id_, label, detections, frames[0])


def track_of(length, *objects, probability=None):
    examined = sorted({0, *(index for each in objects for index in each.masks)})
    return Track.of_objects(SIZE, length, objects, examined, probability=probability)


def answers(frames, tracks, model=None, recover=True, keyframe=None, progress=lambda *_: None, borrow=None):
    """Propagate each track as a query of its own, through the cache in the working folder."""
    tracks = {str(n): track for n, track in enumerate(tracks)}
    steps = {"coarse": Given(tracks=tracks), "other": Given(tracks=dict.fromkeys(tracks, borrow or tracks["0"]))}
    steps["refined"] = Blobs(model=model or NearestBlob(), recover=recover, keyframe_from=borrow and "other")
    runner = Runner(SimpleNamespace(steps=steps), DiskCache(Path("cache")), Runtime("cpu"))
    return runner.answer(FrameArray("video", frames), [Query(id_, keyframe=keyframe) for id_ in tracks], progress)


def followed(frames, *objects, **options):
    """Return the propagated masks of one query's objects, by id."""
    [answer] = answers(frames, [track_of(len(frames), *objects)], **options)
    return {each.id: np.stack([each.masks[n].decode() for n in range(len(frames))]) for each in answer.track.objects}
