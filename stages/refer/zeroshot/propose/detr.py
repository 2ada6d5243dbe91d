"""Boxes around the objects of COCO's 80 classes."""

import torch
from torchvision.ops import box_convert, nms
from transformers import DetrForObjectDetection

from sayseg.stages.boxes import Box
from sayseg.stages.video import Picture
from sayseg.third_party.inference import optimise_for_inference
from sayseg.third_party.pixels import imagenet_input
from sayseg.weights.catalogue import DETR
from sayseg.weights.pretrained import load_network

_SHORT_SIDE, _LONG_SIDE = 800, 1333  # as DETR was trained
_LABELS = 3  # for each box
_LEAST_SCORE = 0.3
_DUPLICATE_IOU = 0.7


class Detector:
    def __init__(self, device: str) -> None:
        self._network = load_network(DetrForObjectDetection, DETR).to(device, memory_format=torch.channels_last)
        self._device = device
        optimise_for_inference(self._network)

    def detect(self, picture: Picture) -> list[tuple[Box, dict[str, float]]]:
        """Return each object's box, with its likeliest labels and their probabilities."""
        height, width = picture.shape[:2]
        scale = min(_SHORT_SIDE / min(height, width), _LONG_SIDE / max(height, width))
        size = max(1, round(height * scale)), max(1, round(width * scale))
        output = self._network(imagenet_input(torch.tensor(picture, device=self._device), size))
        classes = output.logits[0].float().cpu().softmax(-1)[:, :-1]  # the last class is "no object"
        probabilities, labels = classes.topk(_LABELS)
        corners = box_convert(output.pred_boxes[0].float().cpu(), "cxcywh", "xyxy").clamp(0, 1)
        boxes = (corners * torch.tensor([width, height, width, height])).round()
        scores = probabilities.sum(1) * (boxes[:, 2:] > boxes[:, :2]).all(1)
        names = self._network.config.id2label
        found = []
        for kept in nms(boxes, scores, _DUPLICATE_IOU):
            if scores[kept] > _LEAST_SCORE:
                left, top, right, bottom = boxes[kept].int().tolist()
                best = zip(labels[kept].tolist(), probabilities[kept].tolist(), strict=True)
                found.append(((left, top, right, bottom), {names[label]: round(share, 4) for label, share in best}))
        return found
