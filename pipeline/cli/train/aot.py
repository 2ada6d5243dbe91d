"""sayseg train aot."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from sayseg.pipeline.cli.shared import Device, Only, Precision
from sayseg.pipeline.cli.train import shared

_VALIDATIONS = 10


def aot(
    data: Annotated[list[Path], Option(metavar="DIR", help="DAVIS or YouTube-VOS. May be repeated.")],
    out: shared.Out,
    split: Annotated[str, Option(metavar="NAME")] = "train",
    only: Only = None,
    start: shared.Start = None,
    backbone: shared.Backbone = "resnet50",
    layers: Annotated[int, Option(min=1, max=9, help="1 for T, 2 for S, 3 for B and L.")] = 3,
    deaot: Annotated[bool, Option("--deaot", help="DeAOT's gated propagation.")] = False,
    long_term: Annotated[bool, Option(help="Record that it should remember every fifth frame, as L does.")] = True,
    small: shared.Small = False,
    frames: Annotated[int, Option(min=2, help="In a clip.")] = 5,
    short_side: Annotated[int, Option(min=16, help="Frames are scaled to about this.")] = 480,
    crop: Annotated[int, Option(min=16, max=1040, help="The side of the square that is cut from them.")] = 465,
    objects: Annotated[int, Option(min=1, max=10, help="The most in a clip. 1 learns sooner, and serves sayseg.")] = 10,
    steps: Annotated[int, Option(min=1)] = 100_000,
    batch: shared.Batch = 16,
    per_pass: shared.PerPass = 1,
    rate: Annotated[float, Option(min=1e-9)] = 2e-4,
    seed: Annotated[int, Option(min=0)] = 0,
    workers: shared.Workers = 0,
    device: Device = "auto",
    precision: Precision = "float32",
) -> None:
    """Train AOT or DeAOT. The defaults are the published recipe's."""
    shared.require_extra()
    from sayseg.pipeline.cache import DiskCache
    from sayseg.pipeline.training.aot import AotTask, Settings
    from sayseg.pipeline.training.labelled import labelled_videos
    from sayseg.pipeline.training.trainer import Schedule, TrainingConfig, train, work_folder
    from sayseg.pipeline.video.finding import picked
    from sayseg.stages.checkpoint import Checkpoint
    from sayseg.stages.runtime import Runtime
    from sayseg.third_party.aot.network import Size

    cache = DiskCache(work_folder(out) / "cache")
    videos = [video for root in data for video in labelled_videos(root, split, cache)]
    names = {*picked([video.pictures.name for video in videos], only or ())}
    epochs = next(n for n in range(_VALIDATIONS, 0, -1) if steps % n == 0)
    settings = Settings(
        start=Checkpoint.named(start, "propagate") if start else None,
        size=Size(backbone, layers, deaot, width=64 if small else 256, long_term=long_term),
        frames=frames,
        short_side=short_side,
        crop=crop,
        examples=steps // epochs * batch,
        backbone_scale=1 if backbone == "tiny" and not start else 0.1,
        identities=objects,
    )
    task = partial(AotTask, [video for video in videos if video.pictures.name in names], settings, cache)
    schedule = Schedule(rate, warm_up=0.05, power=0.9, floor=rate / 20)
    config = TrainingConfig(schedule, epochs=epochs, batch_size=batch, micro_batch_size=per_pass, seed=seed)
    train(task, config, out, Runtime(device, precision), workers)
