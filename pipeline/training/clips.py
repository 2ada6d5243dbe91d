"""Short clips of a data set's videos with one expression's masks, as ReferFormer trains on them."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_convert, masks_to_boxes

from sayseg.pipeline.datasets.dataset import Dataset
from sayseg.stages.mask import Pixels
from sayseg.stages.step import Memory
from sayseg.third_party.pixels import imagenet_input
from sayseg.third_party.referformer.loss import Truth

_LONG_SIDE = 640 / 360  # of the short side
_MULTIPLE = 32


def sample_clip(
    dataset: Dataset, video: str, id_: str, frames: int, short_side: int, memory: Memory, device: str
) -> tuple[Tensor, Tensor, Truth] | None:
    """Draw frames, one of which shows the object. Return the padded clip, where it is not padding, and the truth."""
    source, truths = dataset.open(video, memory), dataset.truths(video)
    annotated = [n for n, frame in enumerate(source.frames) if frame in truths]
    order = [annotated[n] for n in torch.randperm(len(annotated))]

    @cache
    def mask(index: int) -> Pixels:
        return truths[source.frames[index]]().masks.get(id_, np.zeros(source.size, bool))

    if (shown := next((n for n in order if mask(n).any()), None)) is None:
        return None
    indices = sorted([shown, *(n for n in order if n != shown)][:frames])
    scale = short_side * min(1 / min(source.size), _LONG_SIDE / max(source.size))
    height, width = (max(1, round(side * scale)) for side in source.size)
    clip = torch.cat([imagenet_input(torch.tensor(p, device=device), (height, width)) for p in source.read(indices)])
    masks = torch.tensor(np.stack([*map(mask, indices)]), device=device)
    masks = functional.interpolate(masks[None].float(), (height, width))[0] > 0
    if not (visible := masks.flatten(1).any(1)).any():  # too small to survive the resizing
        return None
    boxes = torch.zeros(len(masks), 4, device=device)
    boxes[visible] = box_convert(masks_to_boxes(masks[visible]), "xyxy", "cxcywh") / boxes.new_tensor(
        [width, height] * 2
    )
    padding = 0, -width % _MULTIPLE, 0, -height % _MULTIPLE
    clip, masks, valid = (functional.pad(x, padding) for x in (clip, masks, torch.ones_like(masks[:1])))
    return clip.permute(0, 2, 3, 1)[None], valid, Truth(masks, boxes, visible)
