"""Whether a mask that does not continue the object's last one is the object again, or another that looks like it."""

from dataclasses import dataclass

from sayseg.stages.propagate import boxes
from sayseg.stages.propagate.boxes import Box
from sayseg.stages.propagate.motion import Motion

# Colour similarities. They only rule an object out: two people in dark coats reach 0.97.
_AFTER_OCCLUSION = 0.6  # an object that is half hidden may show half of its colours, which gives 0.71
_AFTER_EXIT = 0.85
_STEP = 0.25  # how far a rejected thing moves from one frame to the next, in diagonals of its box


@dataclass(frozen=True)
class Rejection:
    """What the network took for the object on one frame, without enough evidence."""

    box: Box
    is_distractor: bool
    """Whether it was where the object could not be. It then stays another object, wherever it goes."""

    def continues_to(self, box: Box) -> bool:
        return boxes.intersects(boxes.grown(self.box, _STEP * boxes.diagonal(self.box)), box)


def rejection_of(box: Box, similarity: float, exit_: Motion | None, previous: Rejection | None) -> Rejection | None:
    """Return None if the thing in ``box``, which is within the object's reach, is taken for the object.

    ``exit_`` is the object's motion when it left the frame, if it did. ``previous`` is the last frame's rejection.
    An object that has left must be seen at the edge, and on the next frame must be heading back in.
    """
    if previous and not previous.continues_to(box):
        previous = None
    if previous and previous.is_distractor:
        return Rejection(box, is_distractor=True)
    if exit_ is None:
        return None if similarity >= _AFTER_OCCLUSION else Rejection(box, is_distractor=False)
    if previous and similarity >= _AFTER_EXIT and exit_.is_reversed_by(previous.box, box):
        return None
    return Rejection(box, is_distractor=not exit_.is_at_edge(box))
