"""From the chosen tracklets to a track: each object's seed, and what else helps a tracker to stay on it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sayseg.stages.mask import Mask
from sayseg.stages.refer.zeroshot.associate.crossings import frames_out_of_view
from sayseg.stages.refer.zeroshot.associate.tracklet import Tracklet
from sayseg.stages.refer.zeroshot.propose.detection import SURE, Detection
from sayseg.stages.refer.zeroshot.propose.proposer import Proposer
from sayseg.stages.track import Instance

_UNHIDDEN = 0.6  # visibility
_EVERY = 4  # examined frames
_LISTED = 5


def as_instance(id_: int, tracklet: Tracklet, proposer: Proposer, is_dense: bool = False) -> Instance:
    """It depends on the tracklet alone, so an object that several queries choose is tracked once.

    A dense one has a mask on every examined frame, for use without a tracker.
    """
    seed = tracklet.clearest
    absent = tracklet.examined if is_dense else frames_out_of_view(tracklet)
    fine, rough = (tracklet.detections, []) if is_dense else ([seed], _waypoints(tracklet))
    masks = dict.fromkeys(absent, Mask.empty(tracklet.camera.size))
    masks |= {each.frame: proposer.rough_outline(each) for each in rough if each is not seed}
    masks |= {each.frame: proposer.fine_outline(each) for each in fine}
    return Instance(id_, tracklet.label, dict(sorted(masks.items())), seed.frame)


def listed_rivals(rivals: Sequence[tuple[Tracklet, float]], keyframe: int) -> list[Any]:
    """Return the likeliest candidates that are in view on the keyframe, as a track's notes hold them."""
    listed = [
        {"label": each.label, "box": [*each.detections[each.frames.index(keyframe)].box], "confidence": round(share, 3)}
        for each, share in sorted(rivals, key=lambda rival: -rival[1])
        if keyframe in each.frames
    ]
    return listed[:_LISTED]


def _waypoints(tracklet: Tracklet) -> list[Detection]:
    """Return the clearest of every few detections, if a tracker could safely start again from it."""
    is_safe = (tracklet.scores > SURE) & (tracklet.visibility > _UNHIDDEN)
    stretches = np.searchsorted(tracklet.examined, tracklet.frames) // _EVERY
    best = (np.where(is_safe & (stretches == n), tracklet.clarity, -1).argmax() for n in np.unique(stretches[is_safe]))
    return [tracklet.detections[int(place)] for place in best]
