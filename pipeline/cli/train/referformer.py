"""sayseg train referformer."""

import math
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from sayseg.pipeline.cli.shared import Device, Only, Precision, Split
from sayseg.pipeline.cli.train import shared


def referformer(
    data: Annotated[Path, Option(metavar="DATASET", help="A data set with sentences and annotations.")],
    out: shared.Out,
    split: Split = None,
    only: Only = None,
    pictures: Annotated[
        list[Path] | None, Option(metavar="FILE", help="RefCOCO's JSON, to train on jointly. May be repeated.")
    ] = None,
    start: shared.Start = None,
    backbone: shared.Backbone = "resnet50",
    small: shared.Small = False,
    frames: shared.Frames = 5,
    short_side: shared.ShortSide = None,
    augment: Annotated[bool, Option(help="Vary scale, crop and light. Flips are always on.")] = True,
    epochs: Annotated[int, Option(min=1, help="The rate drops after a half and five sixths of them.")] = 6,
    batch: shared.Batch = 8,
    per_pass: shared.PerPass = 1,
    rate: shared.Rate = None,
    backbone_rate: shared.Rate = None,
    text_rate: shared.Rate = None,
    seed: Annotated[int, Option(min=0)] = 0,
    workers: shared.Workers = 0,
    device: Device = "auto",
    precision: Precision = "float32",
) -> None:
    """Train ReferFormer as its authors do or, from --start, fine-tune it as the 2022 winner did."""
    shared.require_extra()
    from sayseg.pipeline.cache import DiskCache
    from sayseg.pipeline.inputs.datasets.find import open_dataset
    from sayseg.pipeline.training.referformer import ReferFormerTask, Settings
    from sayseg.pipeline.training.trainer import Schedule, TrainingConfig, train, work_folder
    from sayseg.pipeline.video.finding import picked
    from sayseg.stages.checkpoint import Checkpoint
    from sayseg.stages.runtime import Runtime

    rate = rate or (5e-6 if start else 1e-4)
    usual_backbone_scale = 0.2 if start else 1 if backbone == "tiny" else 0.5
    usual_text_scale = 0.2 if start else 1 if small else 0
    settings = Settings(
        start=Checkpoint.named(start, "refer") if start else None,
        backbone=backbone,
        small=small,
        frames=frames,
        short_side=short_side,
        augments=augment,
        backbone_scale=usual_backbone_scale if backbone_rate is None else backbone_rate / rate,
        text_scale=usual_text_scale if text_rate is None else text_rate / rate,
    )
    dataset, cache = open_dataset(data, split), DiskCache(work_folder(out) / "cache")
    task = partial(ReferFormerTask, dataset, picked([*dataset.videos], only or ()), pictures or (), settings, cache)
    schedule = Schedule(rate, milestones=(math.ceil(epochs / 2), math.ceil(5 * epochs / 6)))
    config = TrainingConfig(schedule, epochs=epochs, batch_size=batch, micro_batch_size=per_pass, seed=seed)
    train(task, config, out, Runtime(device, precision), workers)
