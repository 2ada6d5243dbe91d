"""Training AOT and DeAOT, by the recipe of Yang et al. 2021."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sayseg.errors import UsageError
from sayseg.eval.frames import compare_frames
from sayseg.eval.metrics import VOID, Pixels
from sayseg.eval.scores import Score
from sayseg.pipeline.cache import DiskCache, hash_of
from sayseg.pipeline.training.backbones import load_pretrained, require_backbone
from sayseg.pipeline.training.clips import Clip, one_of, uniform
from sayseg.pipeline.training.labelled import LabelledVideo
from sayseg.pipeline.training.trainer import ParameterGroup, Task, held_out
from sayseg.stages.checkpoint import Checkpoint
from sayseg.stages.mask import Mask
from sayseg.stages.networks import save_network, trainable_aot
from sayseg.stages.propagate.aot_tracker import AotModel
from sayseg.stages.runtime import Runtime
from sayseg.third_party.aot.loss import frame_losses
from sayseg.third_party.aot.network import Aot, Size
from sayseg.third_party.pixels import normalised

_SCALES = 0.7, 1.3
_MERGED = 0.3  # of the clips get another video's objects pasted over them
_DAVIS_REPEATS = 5
_HARDEST = 0.15  # of the pixels count, from halfway on
_HALFWAY = 0.5  # from here memory holds the network's own masks, and the identity bank is frozen
_TRIES = 10
_VALIDATED = 36  # frames of a video


@dataclass(frozen=True)
class Settings:
    start: Checkpoint | None
    size: Size
    frames: int
    short_side: int
    crop: int
    examples: int  # in an epoch. Each is sampled afresh
    backbone_scale: float  # of the learning rate
    identities: int  # how many of the bank's are trained, and so the most objects in a clip


class AotTask(Task[Clip]):
    network: Aot
    max_gradient_norm, ema_span = 5.0, 0.1

    def __init__(self, videos: Sequence[LabelledVideo], settings: Settings, cache: DiskCache, runtime: Runtime) -> None:
        super().__init__()
        self._settings, self._device, self.examples = settings, runtime.device, settings.examples
        trained, self._validation = held_out(videos)
        self.network = self._network().to(runtime.device)
        repeated = [video for video in trained for _ in range(_DAVIS_REPEATS if video.is_davis else 1)]
        self.load = partial(_example, repeated, replace(settings, size=self.network.size))
        start = settings.start and cache.digest([settings.start.file])
        self.identity = hash_of([[video.pictures.name for video in trained], asdict(settings) | {"start": start}])

    def group_of(self, name: str, parameter: Tensor) -> ParameterGroup:
        in_backbone, is_table = name.startswith("backbone."), name.endswith(("biases", "offset_values"))
        is_bias_or_norm = parameter.ndim == 1 and (in_backbone or "bias" in name)
        return ParameterGroup(
            rate_scale=self._settings.backbone_scale if in_backbone else 1,
            weight_decay=0 if is_table or is_bias_or_norm or name.startswith("out.") else 0.07,
            frozen_from=_HALFWAY if name.startswith("bank.") else 1,
        )

    def losses(self, examples: Sequence[Clip], progress: float) -> dict[str, Tensor]:
        clips = [clip.to(self._device) for clip in examples]
        network, identities = self.network, self._settings.identities
        pixels = torch.stack([clip.pictures for clip in clips], 1)
        labels = torch.stack([_shuffled(clip.labels, identities) for clip in clips], 1)  # (T, B, H, W)
        size = labels.shape[2:]
        numbers = torch.arange(identities + 1, device=self._device)
        unused = ~(labels[0, :, None] == numbers[:, None, None]).flatten(2).any(2) & (numbers > 0)
        frames = [network.encode(normalised(pictures.permute(0, 2, 3, 1))) for pictures in pixels]
        first = previous = network.encode_reference(frames[0], labels[0], identities)
        hardest, each = 1 - (1 - _HARDEST) * min(1, progress / _HALFWAY), []
        for n, (frame, target) in enumerate(zip(frames, labels, strict=True)):
            logits, views = network.match(frame, first, previous)
            logits = logits[:, : identities + 1].masked_fill(unused[..., None, None], -1e4)
            logits = functional.interpolate(logits, size, mode="bilinear", align_corners=network.size.corners)
            each.append(frame_losses(logits, target, hardest).sum())
            if 0 < n < len(frames) - 1:
                previous = network.encode_memory(views, target if progress < _HALFWAY else logits.argmax(1), identities)
        return {"first frame": (1 - progress) * each[0], "later frames": torch.stack(each[1:]).mean()}

    def validate(self) -> dict[str, list[float]]:
        """Each object of the first frame is tracked from its true mask, as a run would do it."""
        return {"J&F": [score for labelled in self._validation for score in self._scores(labelled)]}

    def _scores(self, labelled: LabelledVideo) -> list[float]:
        model, seed = AotModel(self.network, gap=5, capacity=0), labelled.labels(0)
        trackers = {number: model.new_tracker() for number in {*np.unique(seed)} - {0, VOID}}
        indices = range(min(_VALIDATED, len(labelled.video.frames)))
        masks: list[dict[int, Mask]] = []
        for frame in map(model.encode, labelled.video.read(indices)):
            masks.append({n: tracker.step(frame, None if masks else seed == n) for n, tracker in trackers.items()})

        def pairs_on(index: int) -> dict[int, tuple[Pixels, Pixels]]:
            truth = labelled.labels(index)
            return {number: (mask.decode(), truth == number) for number, mask in masks[index].items()}

        return [Score.over([*each.values()]).jf for each in compare_frames(indices[1:], pairs_on).values()]

    def save(self, file: Path) -> None:
        save_network(file, self.network)

    def _network(self) -> Aot:
        if start := self._settings.start:
            start.check()
            network = trainable_aot(start.file)
            network.size = replace(network.size, long_term=self._settings.size.long_term)
        else:
            require_backbone(name := self._settings.size.backbone)
            if name.startswith("video-"):
                raise UsageError("AOT encodes a frame at a time, so it cannot have a Video Swin")
            network = Aot(self._settings.size)
            nn.init.orthogonal_(network.bank.weight, network.bank.kernel_size[0] ** -2)
            network.get_parameter("bank.bias").detach().zero_()
            load_pretrained(network.backbone, name)
        network.requires_grad_(True).backbone.freeze_first_stage()
        return network


def _example(videos: Sequence[LabelledVideo], settings: Settings, _number: int, device: str) -> Clip | None:
    sample = partial(_random_crop, videos, settings, device)
    if (clip := sample()) and uniform() < _MERGED and (other := sample()):
        pasted = (other.labels > 0) & (other.labels != VOID)
        highest = clip.labels.where(clip.labels != VOID, 0).max()
        labels = (other.labels + highest).where(pasted, clip.labels)
        return Clip(other.pictures.where(pasted[:, None], clip.pictures), labels)
    return clip


def _random_crop(videos: Sequence[LabelledVideo], settings: Settings, device: str) -> Clip | None:
    """The crop must show an object in its first frame."""
    clip = one_of(videos).sample_clip(settings.frames, device)
    clip = clip.scaled(uniform(*_SCALES) * settings.short_side / min(clip.size))
    for _ in range(_TRIES):
        crop = clip.cropped(*settings.size.input_size(settings.crop, settings.crop))
        if ((crop.labels[0] > 0) & (crop.labels[0] != VOID)).any():
            return crop.flipped() if uniform() < 0.5 else crop
    return None


def _shuffled(labels: Tensor, most: int) -> Tensor:
    """Give the first frame's objects random identities. The rest, and those that come later, count as background."""
    objects = labels[0].unique().long()
    objects = objects[(objects > 0) & (objects != VOID)]
    objects = objects[torch.randperm(len(objects))[:most]]
    identities = torch.zeros(VOID + 1, dtype=torch.int64, device=labels.device)
    identities[objects], identities[VOID] = 1 + torch.randperm(most)[: len(objects)].to(labels.device), VOID
    return identities[labels.long()]
