"""What ReferFormer trains on: a sentence, and clips that show its object."""

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pycocotools import mask as coco
from pydantic import BaseModel
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_convert, masks_to_boxes

from sayseg.errors import UsageError
from sayseg.pipeline.files import read_json
from sayseg.pipeline.inputs.datasets.dataset import Dataset, Truths
from sayseg.pipeline.training.clips import Clip, one_of
from sayseg.stages.mask import Pixels
from sayseg.stages.picture_files import opened
from sayseg.stages.step import Cache
from sayseg.stages.video import Video
from sayseg.third_party.pixels import normalised
from sayseg.third_party.referformer.loss import Truth

_LONG_SIDE = 640 / 360  # of the short side
_MULTIPLE = 32
_NEAR = 3  # frames


@dataclass(frozen=True)
class Expression:
    text: str
    sample_clip: Callable[[int, str], Clip | None]
    """Takes a number of frames and a device. Returns None if the object is never in view."""


@dataclass(frozen=True)
class _AnnotatedVideo:
    dataset: Dataset
    name: str
    cache: Cache

    @cached_property
    def _opened(self) -> tuple[Video, Truths]:
        return self.dataset.open(self.name, self.cache), self.dataset.truths(self.name)

    def sample_clip(self, id_: str, frames: int, device: str) -> Clip | None:
        """A frame that shows the object, one shortly before and after it, and others from anywhere."""
        source, truths = self._opened
        annotated = [n for n, frame in enumerate(source.frames) if frame in truths]

        @functools.cache
        def mask(place: int) -> Pixels | None:
            return truths[source.frames[annotated[place]]]().masks.get(id_)

        order = torch.randperm(len(annotated)).tolist()
        if (shown := next((n for n in order if np.asarray(mask(n)).any()), None)) is None:
            return None
        near = [n for way in (-1, 1) if (n := shown + way * one_of(range(1, _NEAR + 1))) in range(len(annotated))]
        usable = (n for n in dict.fromkeys([shown, *near, *order]) if mask(n) is not None)
        places = [*islice(usable, frames)]
        places = sorted((places * frames)[:frames])
        distinct = sorted({*places})
        pictures = dict(zip(distinct, source.read([annotated[n] for n in distinct]), strict=True))
        return Clip.of([pictures[n] for n in places], [np.asarray(mask(n)) for n in places], device)


def of_videos(dataset: Dataset, names: Sequence[str], cache: Cache) -> list[Expression]:
    return [
        Expression(expression.exp or "", partial(video.sample_clip, id_))
        for video in (_AnnotatedVideo(dataset, name, cache) for name in names)
        for id_, expression in dataset.videos[video.name].expressions.items()
    ]


class _Picture(BaseModel):
    id: int
    file_name: str
    caption: str


class _Outline(BaseModel):
    image_id: int
    segmentation: Any


class _Pictures(BaseModel):
    images: list[_Picture]
    annotations: list[_Outline]


def of_pictures(file: Path) -> list[Expression]:
    """Read RefCOCO as ReferFormer converts it: COCO's JSON, with an image and a caption for each expression."""
    listed = read_json(file, _Pictures)
    folders = file.parent, file.parent / "train2014", file.parent.parent / "train2014"
    if not (folder := next((h for h in folders for p in listed.images[:1] if (h / p.file_name).is_file()), None)):
        raise UsageError(f"the pictures of {file} are not beside it, nor in train2014 there or one folder up")
    outlines = {outline.image_id: outline.segmentation for outline in listed.annotations}
    outlined = (picture for picture in listed.images if picture.id in outlines)
    return [Expression(p.caption, partial(_pseudo_video, folder / p.file_name, outlines[p.id])) for p in outlined]


def _pseudo_video(file: Path, outline: Any, frames: int, device: str) -> Clip:
    with opened(file) as image:
        picture = np.asarray(image.convert("RGB"))
    if isinstance(outline, list):
        outline = coco.merge(coco.frPyObjects(outline, *picture.shape[:2]))
    elif isinstance(outline["counts"], list):
        outline = coco.frPyObjects(outline, *picture.shape[:2])
    return Clip.of([picture] * frames, [coco.decode(outline)] * frames, device).affine_jittered()


def mirrored(text: str) -> str:
    opposite = {"left": "right", "right": "left"}
    return re.sub(r"\b(left|right)(?=(most|hand|wards?)?\b)", lambda word: opposite[word[1]], text)


def fitted_to(clip: Clip, short_side: float, usual: int) -> Clip:
    """The long side is bounded by what a 16:9 frame has at the usual short side."""
    return clip.scaled(min(short_side / min(clip.size), _LONG_SIDE * usual / max(clip.size)))


def collate(clips: Sequence[Clip]) -> tuple[Tensor, Tensor, list[Truth]]:
    """Return the padded clips, where they are not padding, and their truths."""
    height, width = (max(sides) + -max(sides) % _MULTIPLE for sides in zip(*(clip.size for clip in clips), strict=True))
    pixels, valid, truths = [], [], []
    for clip in clips:
        masks, padding = clip.labels > 0, (0, width - clip.size[1], 0, height - clip.size[0])
        boxes, visible = clip.pictures.new_zeros(len(masks), 4), masks.flatten(1).any(1)
        boxes[visible] = box_convert(masks_to_boxes(masks[visible]), "xyxy", "cxcywh")
        pixels.append(functional.pad(normalised(clip.pictures.permute(0, 2, 3, 1)), (0, 0, *padding)))
        valid.append(functional.pad(torch.ones_like(masks[0]), padding))
        truths.append(Truth(functional.pad(masks, padding), boxes / boxes.new_tensor(clip.size[::-1] * 2), visible))
    return torch.stack(pixels), torch.stack(valid), truths
