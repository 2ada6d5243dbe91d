"""sayseg train bridge."""

from pathlib import Path
from typing import Annotated

from typer import Option

from sayseg.errors import UsageError
from sayseg.pipeline.cli.shared import Device, Precision, Split
from sayseg.pipeline.cli.train import shared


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
    short_side: shared.ShortSide = None,
    frames: shared.Frames = 5,
    epochs: Annotated[int, Option(min=1)] = 2,
    batch: Annotated[int, Option(min=1, help="Over all processes.")] = 8,
    rate: Annotated[float, Option(min=0)] = 1e-4,
    decay: Annotated[bool, Option(help="Let the rate fall along a cosine.")] = False,
    seed: Annotated[int, Option(min=0)] = 0,
    cache: Annotated[Path | None, Option(metavar="DIR", help="Recordings and features, to share them.")] = None,
    workers: shared.Workers = 0,
    device: Device = "auto",
    precision: Precision = "float32",
) -> None:
    """Train STBridge: noisy speech into a frozen referrer's text space. The defaults are the paper's."""
    shared.require_extra(*["piper_tts"] * (speech_dir is None))
    from sayseg.pipeline.cache import DiskCache
    from sayseg.pipeline.inputs.datasets.find import open_dataset
    from sayseg.pipeline.training.bridge import Architecture, BridgeTask
    from sayseg.pipeline.training.bridge_setup import frozen_referrer, load_utterances
    from sayseg.pipeline.training.recordings import AugmentedSpeech
    from sayseg.pipeline.training.trainer import Schedule, TrainingConfig, train, work_folder
    from sayseg.stages.listen.listener import LISTENERS
    from sayseg.stages.listen.noise import noise_files
    from sayseg.stages.runtime import Runtime
    from sayseg.weights.catalogue import BRIDGES

    if speech_dir and not data:
        raise UsageError("--speech-dir needs --data, for the recordings' sentences")
    if ear not in LISTENERS:
        raise UsageError(f"--ear {ear} is none of {', '.join(LISTENERS)}")
    dataset = open_dataset(data, split) if data else None
    speech = AugmentedSpeech(
        utterances=load_utterances(dataset or sentences, speech_dir),
        variants=takes,
        voices=voice or ["en_US-john-medium", "en_GB-cori-high"],
        noises=noise_files(noise),
        snr=snr,
        cache=DiskCache(cache or work_folder(out) / "cache"),
    )
    shipped = BRIDGES["siglip" if refer == "zeroshot" else "roberta"]
    start_file = shipped if start == "stbridge" else Path(start) if start else None
    architecture = Architecture(speech_encoder=ear, adjusts=nsa, suppresses=sjs, start=start_file)

    def task(runtime: Runtime) -> BridgeTask:
        encoder, loss = frozen_referrer(refer, dataset, speech.cache, runtime, frames=frames, short_side=short_side)
        return BridgeTask(speech, encoder, loss, architecture, runtime)

    config = TrainingConfig(Schedule(rate, cosine=decay), epochs=epochs, batch_size=batch, seed=seed)
    train(task, config, out, Runtime(device, precision), workers)
