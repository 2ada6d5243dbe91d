"""A frame's proposals: outlined by SAM 2, from DETR's boxes or from points, and embedded by SigLIP."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch

from sayseg.stages.mask import Mask, Pixels
from sayseg.stages.refer.zeroshot.detr import Detector
from sayseg.stages.refer.zeroshot.proposal import Embedding, Proposal
from sayseg.stages.refer.zeroshot.salient import salient_outlines
from sayseg.stages.refer.zeroshot.siglip import SIDE, Siglip
from sayseg.stages.runtime import Runtime
from sayseg.stages.sam2 import load_sam2
from sayseg.stages.video import Picture
from sayseg.third_party.pixels import logits_to_mask
from sayseg.third_party.sam2.network import Prediction

_GREY = 128
_SPECK = 0.05  # of the largest piece
_OTHERS = 16
_SAME = 0.7  # IoU
_MARGIN = 0.12  # of a box's long side


def propose(picture: Picture, most: int, segmenter: str, runtime: Runtime) -> list[Proposal]:
    detector, sam2, siglip = runtime.load(Detector), runtime.load(load_sam2, segmenter), runtime.load(Siglip)
    tensor = torch.tensor(picture, device=runtime.device)
    with runtime.computing():
        if not (detections := detector.detect(tensor, most)):
            return []
        frame = sam2.encode(tensor)
        found = [(m, label, p) for box, label, p in detections if (m := _mask(sam2.segment(frame, box), picture))]
        embeddings = _embedded(siglip, [(_alone(picture, mask), _cropped(picture, mask)) for mask, *_ in found])
    return [Proposal(*each, both) for each, both in zip(found, embeddings, strict=True)]


def propose_others(picture: Picture, known: Sequence[Mask], segmenter: str, runtime: Runtime) -> list[Proposal]:
    """Return objects of any class, beside the known ones. They are often thin, so their boxes are not stretched."""
    sam2, siglip = runtime.load(load_sam2, segmenter), runtime.load(Siglip)
    masks: list[Mask] = []
    with runtime.computing():
        for outline in salient_outlines(sam2, picture, known):
            if (mask := _mask(outline, picture)) and all(mask.overlap(other) < _SAME for other in (*known, *masks)):
                masks.append(mask)
            if len(masks) == _OTHERS:
                break
        embeddings = _embedded(siglip, [(_alone(picture, mask), _surrounded(picture, mask)) for mask in masks])
    return [Proposal(mask, "object", 1.0, views) for mask, views in zip(masks, embeddings, strict=True)]


def _embedded(siglip: Siglip, pairs: Sequence[tuple[Picture, Picture]]) -> list[Embedding]:
    views = [view for pair in pairs for view in pair]
    return [*siglip.embed_pictures(views).reshape(len(pairs), 2, -1)] if pairs else []


def _mask(outline: Prediction, picture: Picture) -> Mask | None:
    pixels = logits_to_mask(outline.logits, picture.shape[:2])
    return Mask.encode(_without_specks(pixels), float(outline.iou)) if pixels.any() else None


def _without_specks(pixels: Pixels) -> Pixels:
    """Drop stray pieces, which would stretch the mask's box and seed the tracker with background."""
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(pixels.view(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    return np.append(False, areas >= _SPECK * areas.max())[np.asarray(pieces, np.int32)]


def _alone(picture: Picture, mask: Mask) -> Picture:
    """The object cut out, centred on a grey square."""
    left, top, right, bottom = mask.box
    height, width = bottom - top, right - left
    side = max(height, width)
    square = np.full((side, side, 3), _GREY, np.uint8)
    middle = square[(side - height) // 2 :, (side - width) // 2 :][:height, :width]
    np.copyto(middle, picture[top:bottom, left:right], where=mask.decode()[top:bottom, left:right, None])
    return _resized(square)


def _cropped(picture: Picture, mask: Mask) -> Picture:
    left, top, right, bottom = mask.box
    return _resized(picture[top:bottom, left:right])


def _surrounded(picture: Picture, mask: Mask) -> Picture:
    """A square around the object, grey where it leaves the frame."""
    left, top, right, bottom = mask.box
    reach = round((0.5 + _MARGIN) * max(right - left, bottom - top))
    x, y, (height, width) = (left + right) // 2, (top + bottom) // 2, mask.size
    inside = picture[max(0, y - reach) : y + reach, max(0, x - reach) : x + reach]
    outside = np.maximum(0, [[reach - y, y + reach - height], [reach - x, x + reach - width], [0, 0]])
    return _resized(np.pad(inside, outside, constant_values=_GREY))


def _resized(picture: Picture) -> Picture:
    method = cv2.INTER_AREA if max(picture.shape[:2]) > SIDE else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(picture, (SIDE, SIDE), interpolation=method), np.uint8)
