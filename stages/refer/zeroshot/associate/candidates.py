"""A video's candidates: its objects, followed through it. They are the same for every query."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property

import numpy as np

from sayseg.stages.arrays import Floats
from sayseg.stages.refer.zeroshot.associate.appearance import appearance
from sayseg.stages.refer.zeroshot.associate.camera import Camera
from sayseg.stages.refer.zeroshot.associate.linking import associate
from sayseg.stages.refer.zeroshot.associate.sampling import refined
from sayseg.stages.refer.zeroshot.associate.tracklet import Tracklet
from sayseg.stages.refer.zeroshot.kinds import FAMILY_OF
from sayseg.stages.refer.zeroshot.propose.detection import Detection
from sayseg.stages.refer.zeroshot.propose.proposer import Proposer

_LEAST_SCORE = 0.6
_SEARCHED_EVERY = 8  # examined frames, for objects without a class. Each costs as much as ten frames of the detector.


class Candidates:
    """Each family of classes is followed only when a query asks about it."""

    def __init__(self, proposer: Proposer, camera: Camera, frames: Sequence[int]) -> None:
        self.proposer, self.camera, self.frames = proposer, camera, frames
        self.of_family = cache(self._of_family)

    @cached_property
    def detections(self) -> dict[str, list[Detection]]:
        """By family, those of the evenly spread frames."""
        by_family: dict[str, list[Detection]] = {}
        for frame in self.frames:
            for each in self._detect(frame):
                by_family.setdefault(FAMILY_OF[each.label], []).append(each)
        return by_family

    @cached_property
    def without_a_class(self) -> list[Tracklet]:
        parts = np.array_split(self.frames, min(len(self.frames), max(2, len(self.frames) // _SEARCHED_EVERY)))
        return self._associate([int(part[len(part) // 2]) for part in parts], self.proposer.other_objects)

    def _detect(self, frame: int) -> list[Detection]:
        return [
            each for each in self.proposer.detections(frame) if each.score > _LEAST_SCORE and each.label in FAMILY_OF
        ]

    def _of_family(self, family: str) -> list[Tracklet]:
        def detect(frame: int) -> list[Detection]:
            return [each for each in self._detect(frame) if FAMILY_OF[each.label] == family]

        return self._associate(refined(self.frames, self.camera, detect), detect)

    def _associate(self, frames: Sequence[int], detect: Callable[[int], Sequence[Detection]]) -> list[Tracklet]:
        detections = {frame: detect(frame) for frame in frames}
        return associate(self.camera, detections, {frame: self._appearances(detections[frame]) for frame in frames})

    def _appearances(self, detections: Sequence[Detection]) -> Floats:
        return np.array([appearance(self.proposer.picture(each.frame), each.box) for each in detections])
