"""ReferFormer on one clip: from pictures and a sentence to masks."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torchvision.ops import box_convert

from sayseg.errors import InputError
from sayseg.stages.mask import Mask
from sayseg.stages.networks import load_referformer
from sayseg.stages.refer.referformer.roberta import Roberta
from sayseg.stages.video import Picture
from sayseg.third_party.pixels import logits_to_mask, normalised
from sayseg.third_party.referformer.network import ClipFeatures, ReferFormer
from sayseg.third_party.referformer.text import Text

_LONGEST_SHAPE = 8  # the long side has no cap, and attention across a clip grows with its square


class Predictor:
    def __init__(self, network: ReferFormer, encoder: Any) -> None:
        self.network, self.roberta, self._device = network, Roberta(encoder), network.level_codes.device

    def encode_clip(self, pictures: Iterable[Picture], short_side: int) -> ClipFeatures:
        clip = torch.from_numpy(np.stack([_resized(picture, short_side) for picture in pictures]))
        return self.network.encode_clip(normalised(clip.to(self._device))[None])

    def detect(self, features: ClipFeatures, text: Text, size: tuple[int, int]) -> tuple[list[Mask], list[Any]]:
        """Return the masks of the slot with the best mean score, and each frame's candidates, that slot first."""
        found = self.network.detect(features, text)
        states, scores, boxes = found.slots.states[-1], found.slots.logits[-1].sigmoid(), found.slots.boxes[-1]
        means, classes = scores.mean(0).max(1)
        ranking = means.argsort(descending=True, stable=True)
        logits = self.network.segment(features, found, states[:, ranking[:1]], boxes[:, ranking[:1]])
        confidences = scores[:, ranking, classes[ranking]].tolist()
        masks = [
            Mask.encode(logits_to_mask(frame[0], size), confidence[0])
            for frame, confidence in zip(logits, confidences, strict=True)
        ]
        corners = box_convert(boxes[:, ranking], "cxcywh", "xyxy").clamp(0, 1).cpu() * torch.tensor(size[::-1] * 2)
        labels = [f"slot {slot}" for slot in ranking.tolist()]
        return masks, [
            [
                {"label": label, "box": box, "confidence": round(confidence, 3)}
                for label, box, confidence in zip(labels, *frame, strict=True)
            ]
            for frame in zip(corners.round().int().tolist(), confidences, strict=True)
        ]


def load_predictor(file: Path, stamp: int, device: str) -> Predictor:
    return Predictor(*load_referformer(file, stamp, device))


def _resized(picture: Picture, short_side: int) -> Picture:
    height, width = sides = picture.shape[:2]
    if max(sides) > _LONGEST_SHAPE * min(sides):
        raise InputError(f"ReferFormer takes frames up to {_LONGEST_SHAPE} times as long as wide, not {width}x{height}")
    size = short_side * width // min(sides), short_side * height // min(sides)
    return np.asarray(Image.fromarray(picture).resize(size, Image.Resampling.BILINEAR))
