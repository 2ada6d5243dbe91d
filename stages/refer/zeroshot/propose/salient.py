"""Objects of any class: SAM 2's outlines at the points that stand out most from their surroundings."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import torch

from sayseg.stages.boxes import Box, iou, slices
from sayseg.stages.mask import Mask
from sayseg.stages.refer.zeroshot.propose.outlines import as_mask
from sayseg.stages.video import Picture
from sayseg.third_party.pixels import logits_to_mask
from sayseg.third_party.sam2.network import Prediction, Sam2

_SIDE = 512  # for finding points
_POINTS = 32
_MOST = 16
_SAME = 0.7  # the IoU of two boxes
_SURROUNDINGS = 25, 101  # pixels across
_APART = 25  # pixels: a point damps those this near
_KNOWN = 0.3
_THING = 0.1  # of the frame: a larger outline may have things inside it
_LEAST_QUALITY, _LEAST_STABILITY = 0.5, 0.7


def salient_objects(sam2: Sam2, picture: Picture, known: Sequence[Box]) -> list[Mask]:
    """Return the most striking objects that are not in the known boxes."""
    height, width = picture.shape[:2]
    boxes, masks = [*known], []
    for outline in _outlines(sam2, picture, known):
        mask = as_mask(outline, (0, 0, width, height), (height, width))
        if mask.area and (iou(np.reshape(boxes, (-1, 4)), np.array(mask.box)) < _SAME).all():
            boxes.append(mask.box)
            masks.append(mask)
        if len(masks) == _MOST:
            break
    return masks


def _outlines(sam2: Sam2, picture: Picture, known: Sequence[Box]) -> Iterator[Prediction]:
    """Yield the most striking first. An outline's stability is the share of it that a stricter threshold keeps."""
    frame, contrast = sam2.encode(torch.tensor(picture)), _contrast(picture)
    is_known = np.zeros(picture.shape[:2], np.uint8)
    for box in known:
        is_known[slices(box)] = 1
    contrast[_grown(cv2.resize(is_known, contrast.shape))] *= _KNOWN  # only their most striking parts are worth a point
    rows, columns = np.ogrid[:_SIDE, :_SIDE]
    for _ in range(_POINTS):
        y, x = divmod(int(contrast.argmax()), _SIDE)
        if contrast[y, x] < 1:  # a blank picture
            return
        outline = sam2.segment(frame, (torch.tensor([x, y], device=sam2.device) + 0.5) / _SIDE)
        contrast *= 1 - np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / (2 * _APART**2))
        if (inside := logits_to_mask(outline.logits, contrast.shape)).mean() < _THING:
            contrast[_grown(inside)] = 0
        if outline.iou > _LEAST_QUALITY and (outline.logits > 1).sum() > _LEAST_STABILITY * (outline.logits > -1).sum():
            yield outline


def _contrast(picture: Picture) -> np.ndarray:
    """Each pixel's distance from the median colour around it. Hue counts double."""
    lab = cv2.cvtColor(cv2.resize(picture, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2Lab)
    fine = cv2.GaussianBlur(lab, (0, 0), 1.2).astype(np.float32)
    return np.sum([np.linalg.norm((fine - cv2.medianBlur(lab, n)) * [1, 2, 2], axis=2) for n in _SURROUNDINGS], 0)


def _grown(inside: np.ndarray) -> np.ndarray:
    return cv2.dilate(inside.astype(np.uint8), np.ones((7, 7))) > 0
