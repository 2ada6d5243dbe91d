"""A tracker that finds its object again after losing it, and does not take another one for it."""

import json
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import astuple
from typing import override

from sayseg.stages.cuts import is_cut
from sayseg.stages.mask import Mask
from sayseg.stages.propagate import boxes
from sayseg.stages.propagate.appearance import Appearance
from sayseg.stages.propagate.boxes import Box
from sayseg.stages.propagate.motion import Motion, parts_within
from sayseg.stages.propagate.object_tracker import ObjectTracker, VideoFrame
from sayseg.stages.propagate.reappearance import Rejection, rejection_of
from sayseg.stages.propagate.tracker import Tracker

VERSION = 1
"""To be raised whenever the code changes what ``recover`` computes."""

_AGREEMENT = 0.25  # the IoU between the boxes of a mask and a detection
_MOST_DISAGREEMENTS = 3  # in a row
_LOOK_AHEAD = 30  # frames. A detection that is further ahead says little about where the object is now.
_COLOUR_TOLERANCE = 0.05  # colour similarities that are this close count as equal


class RecoveringTracker[Encoded](ObjectTracker[Encoded]):
    """Checks each of the network's masks against the object's motion, its colours and its detections.

    ``detections`` are an earlier step's masks, by frame. An empty one says that the object is not in view.
    ``direction`` is 1 for forwards and -1 for backwards.
    """

    def __init__(self, tracker: Tracker[Encoded], detections: Mapping[int, Mask], direction: int) -> None:
        super().__init__(tracker)
        self._detections, self._direction = detections, direction
        self._examined = sorted(detections, key=self._position)
        self._last_detected = next(index for index in reversed(self._examined) if detections[index].area)
        self._is_absent = False  # since an empty detection
        self._disagreements = 0
        self._rejection: Rejection | None = None  # on the last frame

    @override
    def start(self, frame: VideoFrame[Encoded], seed: Mask) -> None:
        super().start(frame, seed)
        self._motion = Motion.starting_at(frame.index, seed)
        self._appearance = Appearance.of_seed(frame.picture, seed)

    @override
    def step(self, frame: VideoFrame[Encoded]) -> Mask:
        detection = self._detections.get(frame.index)
        if detection and not detection.area:
            self._is_absent, self._rejection = True, None
            return Mask.empty(detection.size)
        is_same_shot = not self._is_absent and not is_cut(self._appearance.scene, frame.picture)
        mask = self._tracked(frame, detection, is_same_shot)
        if detection and self._needs_prompt(frame, mask, detection):
            self._tracker.step(frame.encode(), detection.decode())
            mask, self._disagreements, self._rejection = detection, 0, None
        if mask.area:
            self._note_seen(frame, mask, is_same_shot)
        return mask

    @override
    def is_finished(self, index: int) -> bool:
        return self._is_absent and self._position(index) >= self._position(self._last_detected)

    @override
    def save(self) -> dict[str, bytes]:
        if not (saved := super().save()):
            return {}
        rejection = self._rejection and astuple(self._rejection)
        state = [astuple(self._motion), self._is_absent, self._disagreements, rejection]
        return saved | {"recovery": json.dumps(state).encode(), "appearance": self._appearance.to_bytes()}

    @override
    def load(self, saved: Mapping[str, bytes]) -> None:
        super().load(saved)
        (size, *motion), self._is_absent, self._disagreements, rejection = json.loads(saved["recovery"])
        self._rejection = Rejection(*rejection) if rejection else None
        self._motion = Motion((size[0], size[1]), *motion)
        self._appearance = Appearance.from_bytes(saved["appearance"])

    def _tracked(self, frame: VideoFrame[Encoded], detection: Mask | None, is_same_shot: bool) -> Mask:
        """Return the network's mask if there is evidence that it is the object. If there can be none, it is not run."""
        previous, self._rejection = self._rejection, None
        near_detection = self._near_next_detection(frame.index)
        regions = [*near_detection, self._motion.reach(frame.index)] if is_same_shot else near_detection
        if not regions:
            return Mask.empty(self._motion.size)
        found = self._tracker.step(frame.encode())
        if not found.area or (detection and _agree(found, detection)):
            return found
        mask = parts_within(found, regions)
        if not mask.area:
            self._rejection = Rejection(found.box, is_distractor=True)
        elif not (is_same_shot and self._motion.continues_to(frame.index, mask.box)):
            is_expected = any(boxes.intersects(region, mask.box) for region in near_detection)
            exit_ = self._motion if self._motion.is_leaving() and not is_expected else None
            similarity = self._appearance.similarity(frame.picture, mask)
            self._rejection = rejection_of(mask.box, similarity, exit_, previous)
        return Mask.empty(mask.size) if self._rejection else mask

    def _near_next_detection(self, index: int) -> list[Box]:
        """Return the region from which the object can get to its next detection, if one comes soon."""
        place = bisect_left(self._examined, self._position(index), key=self._position)
        if place == len(self._examined):
            return []
        detection, frames = self._detections[self._examined[place]], abs(self._examined[place] - index)
        if not detection.area or frames > _LOOK_AHEAD:
            return []
        return [boxes.grown(detection.box, self._motion.furthest_in(frames))]

    def _needs_prompt(self, frame: VideoFrame[Encoded], mask: Mask, detection: Mask) -> bool:
        """Whether the object is lost or the tracker has drifted.

        Detections are linked by their boxes, and may pass to another object at a crossing. So they do not overrule a
        tracker whose mask looks more like the seed than they do.
        """
        if not mask.area:
            return True
        self._disagreements = 0 if _agree(mask, detection) else self._disagreements + 1
        if self._disagreements < _MOST_DISAGREEMENTS:
            return False
        tracked, detected = (self._appearance.similarity_to_seed(frame.picture, each) for each in (mask, detection))
        return detected >= tracked - _COLOUR_TOLERANCE

    def _note_seen(self, frame: VideoFrame[Encoded], mask: Mask, is_same_shot: bool) -> None:
        if is_same_shot and boxes.intersects(self._motion.reach(frame.index), mask.box):
            self._motion = self._motion.moved_to(frame.index, mask.box)
        else:  # the way from the last box to this one is not one that the object took
            self._motion = Motion.starting_at(frame.index, mask)
        self._appearance = self._appearance.seen_again(frame.picture, mask)
        self._is_absent = False

    def _position(self, index: int) -> int:
        """A number that rises in the direction of tracking."""
        return self._direction * index


def _agree(mask: Mask, detection: Mask) -> bool:
    return mask.box_overlap(detection) >= _AGREEMENT
