"""A bridge's training with toys for the voice and both encoders. As a script, one process of several."""

import sys
import zlib
from functools import partial
from pathlib import Path

import numpy as np

from sayseg.pipeline.cache import DiskCache
from sayseg.pipeline.training.bridge import Architecture, BridgeTask
from sayseg.pipeline.training.recordings import AugmentedSpeech, NoisyRecording, Utterance
from sayseg.pipeline.training.trainer import Schedule, TrainingConfig, train
from sayseg.stages.listen.recognition import Recognition
from sayseg.stages.listen.text_encoder import TextEncoder
from sayseg.stages.runtime import Runtime

SENTENCES = [f"{colour} {thing}" for colour in ("red", "blue", "pale", "big old") for thing in ("cat", "car", "cup")]


def vectors(text, salt=""):
    draws = (np.random.default_rng(zlib.crc32((salt + word).encode())) for word in text.split())
    return np.stack([draw.normal(size=16) for draw in draws]).astype(np.float32)


TEXT_ENCODER = TextEncoder("toy", vectors, pooled=False)


def recognition_of(text):
    """The recogniser always prefers a wrong last word."""
    return Recognition(vectors(text, "heard"), {f"{text.rpartition(' ')[0]} blah": -0.5, text: -1.0})


class ToySpeech(AugmentedSpeech):
    def recording(self, number, variant):
        return NoisyRecording(number, Path(self.utterances[number].text), "hum")


class Toy(BridgeTask):
    stops_at = None

    def _recognise(self, recording):
        return recognition_of(str(recording.file))

    def losses(self, *args):
        self.seen = getattr(self, "seen", 0) + 1
        if self.seen == self.stops_at:
            raise KeyboardInterrupt
        return super().losses(*args)


def toy_task(runtime, matching_loss=None, **architecture):
    noise = Path("hum/noise.wav")
    noise.parent.mkdir(exist_ok=True)
    noise.touch()
    speech = ToySpeech([*map(Utterance, SENTENCES)], 1, [], [noise], (0, 40), DiskCache(Path("cache")))
    return Toy(speech, TEXT_ENCODER, matching_loss, Architecture(**architecture), runtime)


def train_toy(out, epochs=2, device="cpu", batch_size=4, **architecture):
    task = partial(toy_task, **architecture)
    train(task, TrainingConfig(Schedule(2e-3, cosine=True), epochs, batch_size), Path(out), Runtime(device))
    return Path(out)


if __name__ == "__main__":
    train_toy(sys.argv[1], batch_size=int(sys.argv[2]))
