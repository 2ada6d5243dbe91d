"""sayseg train parser."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from sayseg.pipeline.cli.shared import Device
from sayseg.pipeline.cli.train import shared


def parser(
    out: shared.Out,
    sentences: Annotated[int, Option(min=1, help="How many to generate. Each is used once.")] = 64000,
    start: Annotated[
        Path | None, Option(metavar="FILE", exists=True, dir_okay=False, help="A parser to go on from.")
    ] = None,
    rate: Annotated[float, Option(min=0)] = 2e-3,
    seed: Annotated[int, Option(min=0)] = 0,
    device: Device = "auto",
) -> None:
    """Train the default referrer's sentence parser on sentences from its grammar."""
    shared.require_extra()
    from sayseg.pipeline.training.parser.task import ParserTask
    from sayseg.pipeline.training.trainer import Schedule, TrainingConfig, train
    from sayseg.stages.runtime import Runtime

    config = TrainingConfig(Schedule(rate, warm_up=0.03, power=1), epochs=1, batch_size=2, seed=seed)
    train(partial(ParserTask, sentences, seed, start), config, out, Runtime(device))
