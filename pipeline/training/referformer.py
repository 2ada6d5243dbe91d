"""Training ReferFormer."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from sayseg.errors import UsageError
from sayseg.eval.frames import compare_frames
from sayseg.eval.metrics import Pixels
from sayseg.eval.scores import Score
from sayseg.pipeline.cache import DiskCache, hash_of
from sayseg.pipeline.inputs.datasets.dataset import Dataset
from sayseg.pipeline.training.backbones import load_pretrained, require_backbone
from sayseg.pipeline.training.clips import Clip, uniform
from sayseg.pipeline.training.expressions import Expression, collate, fitted_to, mirrored, of_pictures, of_videos
from sayseg.pipeline.training.trainer import ParameterGroup, Task, held_out
from sayseg.stages.checkpoint import Checkpoint
from sayseg.stages.networks import save_network, trainable_referformer
from sayseg.stages.refer.referformer.predictor import Predictor
from sayseg.stages.refer.referformer.roberta import pretrained_roberta, tokenize
from sayseg.stages.refer.wording import description
from sayseg.stages.runtime import Runtime
from sayseg.third_party.referformer.initialisation import initialise
from sayseg.third_party.referformer.layers import Size
from sayseg.third_party.referformer.loss import LossWeights, losses
from sayseg.third_party.referformer.network import ReferFormer
from sayseg.third_party.referformer.text import LONGEST, PADDING, encode_text, roberta

_small_size = partial(Size, width=64, hidden=128, encoders=1, decoders=2, slots=1, text_width=64, heads=4, dropout=0)
_SMALL_TEXT_LAYERS = 2
_SCALES = 0.8, 1.42  # of the short side: 288 to 512 around 360
_WINDOW = 36


@dataclass(frozen=True)
class Settings:
    start: Checkpoint | None
    backbone: str
    small: bool
    frames: int
    short_side: int | None
    augments: bool
    backbone_scale: float  # of the learning rate. 0 freezes it
    text_scale: float  # likewise, for the text encoder


class ReferFormerTask(Task[tuple[Clip, str]]):
    max_gradient_norm = 0.1

    def __init__(
        self,
        dataset: Dataset,
        videos: Sequence[str],
        pictures: Sequence[Path],
        settings: Settings,
        cache: DiskCache,
        runtime: Runtime,
    ) -> None:
        super().__init__()
        self._dataset, self._settings, self._cache, self._device = dataset, settings, cache, runtime.device
        trained, self._validation = held_out(videos)
        dataset.truths(trained[0])  # which says so if there are none
        expressions = of_videos(dataset, trained, cache) + [each for file in pictures for each in of_pictures(file)]
        usable = [each for each in expressions if any(map(str.isalnum, each.text))]
        if not usable:
            raise UsageError("the data set has no sentences to train on")
        self._referrer, self._text = self._networks()
        self.network = nn.ModuleDict({"referrer": self._referrer, "text": self._text}).to(runtime.device)
        self.examples = len(usable)
        self.load = partial(_example, usable, settings, self._referrer.size.short_side)
        start = settings.start and cache.digest([settings.start.file])
        self.identity = hash_of([trained, [each.text for each in expressions], asdict(settings) | {"start": start}])

    def group_of(self, name: str, parameter: Tensor) -> ParameterGroup:
        if name.startswith("text."):
            return ParameterGroup(rate_scale=self._settings.text_scale)
        return ParameterGroup(rate_scale=self._settings.backbone_scale if name.startswith("referrer.backbone.") else 1)

    def losses(self, examples: Sequence[tuple[Clip, str]], progress: float) -> dict[str, Tensor]:
        pixels, valid, truths = collate([clip.to(self._device) for clip, _ in examples])
        tokens = pad_sequence([torch.tensor(tokenize(text)[:LONGEST]) for _, text in examples], True, PADDING)
        slots, masks = self._referrer(pixels, encode_text(self._text, tokens.to(self._device)), valid)
        sums: dict[str, Any] = defaultdict(float)
        each = (outputs.chunk(len(truths), 1) for outputs in (slots.logits, slots.boxes, masks))
        for logits, boxes, outlines, truth in zip(*each, truths, strict=True):
            for name, term in losses(logits, boxes, outlines, truth, LossWeights()).items():
                sums[name] += getattr(LossWeights(), name) * term.sum() / truth.visible.sum()
        return sums

    def validate(self) -> dict[str, list[float]]:
        """On the first window of each video, as a run would do it."""
        return {"J&F": [score for name in self._validation for score in self._scores(name)]}

    def _scores(self, name: str) -> list[float]:
        predictor = Predictor(self._referrer, self._text)
        video, truths = self._dataset.open(name, self._cache), self._dataset.truths(name)
        frames, masks = video.frames[:_WINDOW], {}
        features = predictor.encode_clip(video.read(range(len(frames))), self._referrer.size.short_side)
        for id_, expression in self._dataset.videos[name].expressions.items():
            text = predictor.roberta.encode(description(expression.exp or "it"))
            masks[id_], _ = predictor.detect(features, text, video.size)

        def pairs_on(index: int) -> dict[str, tuple[Pixels, Pixels]]:
            return {id_: (masks[id_][index].decode(), true) for id_, true in truths[frames[index]]().masks.items()}

        annotated = [index for index, frame in enumerate(frames) if frame in truths]
        return [Score.over([*each.values()]).jf for each in compare_frames(annotated, pairs_on).values()]

    def save(self, file: Path) -> None:
        save_network(file, self._referrer, self._text)

    def _networks(self) -> tuple[ReferFormer, Any]:
        settings = self._settings
        if settings.start:
            settings.start.check()
            network, text = trainable_referformer(settings.start.file)
            if (classes := network.size.classes) > 1:
                raise UsageError(f"{settings.start.file} tells {classes} classes apart, and training has one")
        else:
            require_backbone(settings.backbone)
            network = ReferFormer(_small_size(settings.backbone) if settings.small else Size(settings.backbone))
            initialise(network)
            load_pretrained(network.backbone, settings.backbone)
            width = network.size.text_width
            text = roberta(width, _SMALL_TEXT_LAYERS) if settings.small else pretrained_roberta("cpu").encoder
        network.size = replace(network.size, short_side=settings.short_side or network.size.short_side)
        network.requires_grad_(True).backbone.freeze_first_stage()
        return network, text.requires_grad_(True)


def _example(
    expressions: Sequence[Expression], settings: Settings, short_side: int, number: int, device: str
) -> tuple[Clip, str] | None:
    if not (clip := expressions[number].sample_clip(settings.frames, device)):
        return None
    text = description(expressions[number].text)
    if uniform() < 0.5:
        clip, text = clip.flipped(), mirrored(text)
    if settings.augments:
        crop = clip.cropped(*(round(length * uniform(0.7, 1)) for length in clip.size))
        clip = (crop if uniform() < 0.5 and crop.labels.any() else clip).colour_jittered()
    clip = fitted_to(clip, short_side * (uniform(*_SCALES) if settings.augments else 1), short_side)
    return (clip, text) if clip.labels.any() else None
