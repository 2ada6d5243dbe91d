"""sayseg train bridge."""

from pathlib import Path
from typing import Annotated

from typer import Option

from sayseg.errors import UsageError
from sayseg.pipeline.cli.shared import Device, Precision, Split, explained
from sayseg.pipeline.cli.train.shared import Frames, ShortSide, require_extra, work_of


def bridge(
    out: Annotated[Path, Option(metavar="FILE", help="The bridge to write. Its work goes in FILE.training.")],
    noise: Annotated[Path, Option(metavar="DIR", help="Sounds to mix in, in a folder for each class.")],
    refer: Annotated[
        str, Option(metavar="NAME|FILE", help="The frozen referrer: zeroshot, a ReferFormer, or roberta alone.")
    ] = "zeroshot",
    sentences: Annotated[
        str, Option(metavar="N|FILE", help="How many sentences to generate, or a file with one on each line.")
    ] = "20000",
    data: Annotated[
        Path | None, Option(metavar="DATASET", help="Use its sentences and, with a ReferFormer, its masks.")
    ] = None,
    split: Split = None,
    speech_dir: Annotated[Path | None, Option(metavar="DIR", help="Recordings of the data set's sentences.")] = None,
    voice: Annotated[list[str] | None, Option(metavar="NAME", help="A Piper voice. May be repeated.")] = None,
    takes: Annotated[int, Option(min=1, help="Noisy recordings of each sentence.")] = 1,
    snr: Annotated[tuple[float, float], Option(metavar="LOW HIGH", help="Decibels of speech over noise.")] = (0, 40),
    ear: Annotated[str, Option(metavar="NAME", help="The speech encoder: wav2vec2 or a Whisper.")] = "wav2vec2",
    nsa: Annotated[bool, Option(help="Noise-aware semantic adjustment.")] = True,
    sjs: Annotated[bool, Option(help="Semantic jitter suppression.")] = True,
    start: Annotated[str | None, Option(metavar="stbridge|FILE", help="A bridge to go on from.")] = None,
    short_side: ShortSide = None,
    frames: Frames = 5,
    epochs: Annotated[int, Option(min=1)] = 2,
    batch: Annotated[int, Option(min=1, help="Over all processes.")] = 8,
    rate: Annotated[float, Option(min=0)] = 1e-4,
    decay: Annotated[bool, Option(help="Let the rate fall along a cosine.")] = False,
    seed: Annotated[int, Option(min=0)] = 0,
    cache: Annotated[Path | None, Option(metavar="DIR", help="Recordings and features, to share them.")] = None,
    device: Device = "auto",
    precision: Precision = "float32",
) -> None:
    """Train STBridge: noisy speech into a frozen referrer's text space. The defaults are the paper's."""
    with explained():
        require_extra("accelerate", "tensorboard", *["piper"] * (speech_dir is None))
        from sayseg.pipeline.inputs.datasets.find import open_dataset
        from sayseg.pipeline.training.bridge import Modules
        from sayseg.pipeline.training.bridge_setup import BridgeSetup
        from sayseg.pipeline.training.trainer import Plan, train
        from sayseg.stages.runtime import Runtime
        from sayseg.weights.catalogue import BRIDGES

        if speech_dir and not data:
            raise UsageError("--speech-dir needs --data, for the recordings' sentences")
        work = work_of(out)
        shipped = BRIDGES["siglip" if refer == "zeroshot" else "roberta"]
        setup = BridgeSetup(
            refer,
            noise,
            cache or work / "cache",
            Modules(ear, nsa, sjs, shipped if start == "stbridge" else Path(start) if start else None),
            voice or ["en_US-john-medium", "en_GB-cori-high"],
            int(sentences) if sentences.isdecimal() else Path(sentences),
            open_dataset(data, split) if data else None,
            speech_dir,
            takes,
            snr,
            short_side,
            frames,
        )
        plan = Plan(epochs, batch, rate, weight_decay=5e-4, seed=seed, decays=decay)
        train(setup.task, plan, out, work, Runtime(device, precision))
