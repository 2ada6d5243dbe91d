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
from sayseg.stages.networks import trainable_referformer
from sayseg.stages.refer.referformer.roberta import Roberta
from sayseg.stages.video import Picture
from sayseg.third_party.inference import optimise_for_inference
from sayseg.third_party.pixels import logits_to_mask, normalised
from sayseg.third_party.referformer.network import ClipFeatures, ReferFormer
from sayseg.third_party.referformer.text import Text

_MAX_ASPECT = 8  # the long side has no cap, and attention across a clip grows with its square


class Predictor:
    def __init__(self, network: ReferFormer, encoder: Any) -> None:
        self.network, self.roberta, self._device = network, Roberta(encoder), network.level_codes.device

    def encode_clip(self, pictures: Iterable[Picture], short_side: int) -> ClipFeatures:
        clip = torch.from_numpy(np.stack([_resized(picture, short_side) for picture in pictures]))
        return self.network.encode_clip(normalised(clip.to(self._device))[None])

    def detect(self, features: ClipFeatures, text: Text, size: tuple[int, int]) -> tuple[list[Mask], list[Any]]:
        """Return the masks of the object query with the best mean score, and each frame's candidates, best first."""
        found = self.network.detect(features, text)
        states, scores, boxes = found.queries.states[-1], found.queries.logits[-1].sigmoid(), found.queries.boxes[-1]
        means, classes = scores.mean(0).max(1)
        ranking = means.argsort(descending=True, stable=True)
        logits = self.network.segment(features, found, states[:, ranking[:1]], boxes[:, ranking[:1]])
        confidences = scores[:, ranking, classes[ranking]].tolist()
        corners = box_convert(boxes[:, ranking], "cxcywh", "xyxy").clamp(0, 1).cpu() * torch.tensor(size[::-1] * 2)
        labels = [f"slot {index}" for index in ranking.tolist()]
        masks, candidates = [], []
        for [best], frame_boxes, frame_scores in zip(logits, corners.round().int().tolist(), confidences, strict=True):
            masks.append(Mask.encode(logits_to_mask(best, size), frame_scores[0]))
            ranked = zip(labels, frame_boxes, frame_scores, strict=True)
            candidates.append([{"label": label, "box": box, "confidence": round(p, 3)} for label, box, p in ranked])
        return masks, candidates


def load_predictor(file: Path, _stamp: int, device: str) -> Predictor:
    network, text_encoder = trainable_referformer(file, device)
    optimise_for_inference(network)
    return Predictor(network, text_encoder)


def _resized(picture: Picture, short_side: int) -> Picture:
    height, width = sides = picture.shape[:2]
    if max(sides) > _MAX_ASPECT * min(sides):
        raise InputError(f"ReferFormer takes frames up to {_MAX_ASPECT} times as long as wide, not {width}x{height}")
    size = short_side * width // min(sides), short_side * height // min(sides)
    return np.asarray(Image.fromarray(picture).resize(size, Image.Resampling.BILINEAR))
