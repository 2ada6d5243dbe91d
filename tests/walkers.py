"""Coloured boxes that walk over a grey frame, with a detector that knows where they are."""

from dataclasses import dataclass

import numpy as np

from sayseg.stages.boxes import slices
from sayseg.stages.refer.zeroshot.associate.camera import Camera
from sayseg.stages.refer.zeroshot.associate.candidates import Candidates
from sayseg.stages.refer.zeroshot.associate.sampling import evenly_spread
from sayseg.stages.refer.zeroshot.propose.detection import Detection

SIZE, LENGTH = (300, 400), 41
COLOURS = {
    "red": (200, 30, 30),
    "green": (30, 170, 30),
    "blue": (30, 30, 200),
    "yellow": (230, 220, 30),
    "black": (10, 10, 10),
    "white": (250, 250, 250),
}


@dataclass
class Walker:
    """``route`` gives the centre on some frames. Between them it walks straight on."""

    colour: str
    route: dict
    height: int = 60
    label: str = "person"
    hidden: range = range(0)

    def box(self, frame):
        x, y = (np.interp(frame, [*self.route], axis) for axis in zip(*self.route.values(), strict=True))
        box = np.clip(
            [x - self.height / 5, y - self.height / 2, x + self.height / 5, y + self.height / 2], 0, SIZE[::-1] * 2
        )
        left, top, right, bottom = box.round().astype(int).tolist()
        return (
            (left, top, right, bottom) if right - left > 4 and bottom - top > 4 and frame not in self.hidden else None
        )


class Street:
    """It stands in for the proposer."""

    def __init__(self, *walkers, cut_at=LENGTH, pan=0):
        self.walkers, self.examined, self.colour_of = walkers, set(), {}
        offsets = np.outer(np.arange(LENGTH), [pan, 0]).astype(float)
        camera = Camera(SIZE, np.arange(LENGTH) / 10, offsets, [int(n >= cut_at) for n in range(LENGTH)])
        self.candidates = Candidates(self, camera, evenly_spread(LENGTH, 8, 4))

    def picture(self, frame):
        picture = np.full((*SIZE, 3), 128, np.uint8)
        for walker in self.walkers:
            if box := walker.box(frame):
                picture[slices(box)] = COLOURS[walker.colour]
        return picture

    def detections(self, frame):
        self.examined.add(frame)
        found = {
            Detection(frame, box, {each.label: 0.999}): each.colour for each in self.walkers if (box := each.box(frame))
        }
        self.colour_of |= found
        return [*found]

    def colours(self, tracklet):
        return {self.colour_of[detection] for detection in tracklet.detections}

    def tracklets(self):
        """By colour. Each walker must have just one, which holds no other walker."""
        found = self.candidates.of_family("people")
        assert sorted([*self.colours(each)] for each in found) == sorted([each.colour] for each in self.walkers)
        return {self.colours(each).pop(): each for each in found}
