"""A frame's proposals: DETR's boxes, outlined by SAM 2 and embedded by SigLIP."""

import cv2
import numpy as np
import torch

from sayseg.stages.mask import Mask, Pixels
from sayseg.stages.refer.detr import Detector
from sayseg.stages.refer.proposal import Proposal
from sayseg.stages.refer.siglip import SIDE, Siglip
from sayseg.stages.runtime import Runtime
from sayseg.stages.sam2 import load_sam2
from sayseg.stages.video import Picture
from sayseg.third_party.pixels import cut

_GREY = 128
_BLUR = SIDE / 40  # the Gaussian's deviation: surroundings keep their layout and lose their detail
_SPECK = 0.05  # of the largest piece


def propose(picture: Picture, most: int, segmenter: str, runtime: Runtime) -> list[Proposal]:
    detector, sam2 = runtime.load(Detector), runtime.load(load_sam2, segmenter)
    siglip = runtime.load(Siglip)
    tensor = torch.tensor(picture, device=runtime.device)
    proposals = []
    with runtime.computing():
        if not (detections := detector.detect(tensor, most)):
            return []
        frame = sam2.encode(tensor)
        for box, label, certainty in detections:
            outline = sam2.outline(frame, box)
            pixels = cut(outline.logits, picture.shape[:2])
            if pixels.any():
                pixels = _without_specks(pixels)
                mask = Mask.encode(pixels, float(outline.quality))
                views = siglip.embed_pictures([_alone(picture, pixels, mask.box), _in_context(picture, pixels)])
                proposals.append(Proposal(mask, label, certainty, views))
    return proposals


def _without_specks(pixels: Pixels) -> Pixels:
    """Drop stray pieces, which would stretch the mask's box and seed the tracker with background."""
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(pixels.view(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    return np.append(False, areas >= _SPECK * areas.max())[np.asarray(pieces, np.int32)]


def _alone(picture: Picture, pixels: Pixels, box: tuple[int, int, int, int]) -> Picture:
    """The object cut out, centred on a grey square."""
    left, top, right, bottom = box
    height, width = bottom - top, right - left
    side = max(height, width)
    square = np.full((side, side, 3), _GREY, np.uint8)
    middle = square[(side - height) // 2 :, (side - width) // 2 :][:height, :width]
    np.copyto(middle, picture[top:bottom, left:right], where=pixels[top:bottom, left:right, None])
    return _resized(square)


def _in_context(picture: Picture, pixels: Pixels) -> Picture:
    """The whole frame, blurred everywhere but on the object."""
    sharp = _resized(picture)
    share = _resized(pixels * np.uint8(255))[..., None] / 255
    return (share * sharp + (1 - share) * cv2.GaussianBlur(sharp, (0, 0), _BLUR)).round().astype(np.uint8)


def _resized(picture: Picture) -> Picture:
    method = cv2.INTER_AREA if max(picture.shape[:2]) > SIDE else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(picture, (SIDE, SIDE), interpolation=method), np.uint8)
