"""Boxes around the objects in a picture."""

import torch
from torch import Tensor
from torchvision.ops import box_area, box_convert, nms
from transformers import DetrForObjectDetection

from sayseg.third_party.inference import optimise_for_inference
from sayseg.third_party.pixels import imagenet_input
from sayseg.weights.catalogue import DETR
from sayseg.weights.pretrained import load_network

_SHORT_SIDE, _LONG_SIDE = 800, 1333  # as DETR was trained
_LEAST_CERTAINTY = 0.5
_DUPLICATE_IOU = 0.7


class Detector:
    def __init__(self, device: str) -> None:
        self._network = load_network(DetrForObjectDetection, DETR).to(device, memory_format=torch.channels_last)
        optimise_for_inference(self._network)

    def detect(self, picture: Tensor, most: int) -> list[tuple[Tensor, str, float]]:
        """Return the most prominent objects' corners (from 0 to 1), labels and probabilities."""
        height, width = picture.shape[:2]
        scale = min(_SHORT_SIDE / min(height, width), _LONG_SIDE / max(height, width))
        output = self._network(imagenet_input(picture, (max(1, round(height * scale)), max(1, round(width * scale)))))
        certainty, labels = output.logits[0].float().softmax(-1)[:, :-1].max(-1)  # the last class is "no object"
        boxes = box_convert(output.pred_boxes[0].float(), "cxcywh", "xyxy").clamp(0, 1)
        kept = nms(boxes, certainty, _DUPLICATE_IOU)
        kept = kept[certainty[kept] > _LEAST_CERTAINTY]
        kept = kept[(certainty * box_area(boxes).sqrt())[kept].argsort(descending=True)[:most]]
        return [(boxes[i], self._network.config.id2label[int(labels[i])], float(certainty[i])) for i in kept]
