"""sayseg train referformer."""

import math
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from sayseg.pipeline.cli.shared import Device, Precision, Split, explained
from sayseg.pipeline.cli.train.shared import (
    Backbone,
    Batch,
    Frames,
    Only,
    Out,
    PerPass,
    Rate,
    ShortSide,
    Small,
    Start,
    require_extra,
    work_of,
)


def referformer(
    data: Annotated[Path, Option(metavar="DATASET", help="A data set with sentences and annotations.")],
    out: Out,
    split: Split = None,
    only: Only = None,
    pictures: Annotated[
        list[Path] | None, Option(metavar="FILE", help="RefCOCO's JSON, to train on jointly. May be repeated.")
    ] = None,
    start: Start = None,
    backbone: Backbone = "resnet50",
    small: Small = False,
    frames: Frames = 5,
    short_side: ShortSide = None,
    augment: Annotated[bool, Option(help="Vary scale, crop and light. Flips are always on.")] = True,
    epochs: Annotated[int, Option(min=1, help="The rate drops after a half and five sixths of them.")] = 6,
    batch: Batch = 8,
    per_pass: PerPass = 1,
    rate: Rate = None,
    backbone_rate: Rate = None,
    text_rate: Rate = None,
    seed: Annotated[int, Option(min=0)] = 0,
    device: Device = "auto",
    precision: Precision = "float32",
) -> None:
    """Train ReferFormer as its authors do or, from --start, fine-tune it as the 2022 winner did."""
    with explained():
        require_extra("accelerate", "tensorboard")
        from sayseg.pipeline.cache import DiskCache
        from sayseg.pipeline.inputs.datasets.find import open_dataset
        from sayseg.pipeline.training.referformer import ReferFormerTask, Settings
        from sayseg.pipeline.training.trainer import Plan, train
        from sayseg.pipeline.video.finding import picked
        from sayseg.stages.checkpoint import Checkpoint
        from sayseg.stages.runtime import Runtime

        rate = rate or (5e-6 if start else 1e-4)
        usual = (0.2, 0.2) if start else (1 if backbone == "tiny" else 0.5, 1 if small else 0)
        scales = (u if own is None else own / rate for u, own in zip(usual, (backbone_rate, text_rate), strict=True))
        begin = Checkpoint.named(start, "refer") if start else None
        settings, dataset = (
            Settings(begin, backbone, small, frames, short_side, augment, *scales),
            open_dataset(data, split),
        )
        videos = picked([*dataset.videos], only or ())
        task = partial(ReferFormerTask, dataset, videos, pictures or (), settings, DiskCache(work_of(out) / "cache"))
        drops = math.ceil(epochs / 2), math.ceil(5 * epochs / 6)
        plan = Plan(epochs, batch, rate, weight_decay=5e-4, seed=seed, clip=0.1, per_pass=per_pass, drops=drops)
        train(task, plan, out, work_of(out), Runtime(device, precision))
