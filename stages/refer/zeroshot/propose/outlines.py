"""Masks from boxes, by SAM 2."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import torch

from sayseg.stages.boxes import Box, grown, slices
from sayseg.stages.mask import Mask, Pixels
from sayseg.stages.video import Picture
from sayseg.third_party.pixels import logits_to_mask
from sayseg.third_party.sam2.network import ImageEmbedding, Prediction, Sam2

_ROUGH_SIDE = 384  # an eighth of the work of a whole frame
_MARGIN = 0.25  # of the box
_SPECK = 0.05  # of the largest piece


def rough_outline(sam2: Sam2, picture: Picture, box: Box) -> Mask:
    """Segment the object in a small crop around its box."""
    extent = np.subtract(box[2:], box[:2])
    window = grown(box, _MARGIN * np.maximum(extent, extent.max() / 2), picture.shape[:2])
    embedding = sam2.encode(torch.tensor(picture[slices(window)]), _ROUGH_SIDE)
    return _outline(sam2, embedding, window, box, picture.shape[:2])


def fine_outlines(sam2: Sam2, picture: Picture, boxes: Sequence[Box]) -> Iterator[Mask]:
    """Segment objects in the whole frame, at the resolution that SAM 2 was trained on."""
    height, width = picture.shape[:2]
    embedding = sam2.encode(torch.tensor(picture))
    return (_outline(sam2, embedding, (0, 0, width, height), box, (height, width)) for box in boxes)


def as_mask(prediction: Prediction, window: Box, size: tuple[int, int]) -> Mask:
    """Paste a prediction for a window into the frame. Its confidence is the IoU that SAM 2 expects."""
    pixels = np.zeros(size, bool, order="F")
    inside = logits_to_mask(prediction.logits, pixels[slices(window)].shape)
    if inside.any():
        pixels[slices(window)] = _without_specks(inside)
    return Mask.encode(pixels, float(prediction.iou))


def _outline(sam2: Sam2, embedding: ImageEmbedding, window: Box, box: Box, size: tuple[int, int]) -> Mask:
    """Where SAM 2 finds nothing, the box itself is the mask."""
    corner, extent = np.array(window[:2]), np.subtract(window[2:], window[:2])
    prompt = torch.tensor((np.reshape(box, (2, 2)) - corner) / extent, dtype=torch.float32, device=sam2.device)
    if (mask := as_mask(sam2.segment(embedding, prompt), window, size)).area:
        return mask
    pixels = np.zeros(size, bool, order="F")
    pixels[slices(box)] = True
    return Mask.encode(pixels, 0.0)


def _without_specks(pixels: Pixels) -> Pixels:
    """Drop stray pieces, which would stretch the mask's box and seed the tracker with background."""
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(pixels.view(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    return np.append(False, areas >= _SPECK * areas.max())[np.asarray(pieces, np.int32)]
