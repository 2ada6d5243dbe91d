"""A bridge's training with toys for the voice, the ear and the text encoder. As a script, one process of several."""

import sys
import zlib
from functools import partial
from pathlib import Path

import numpy as np

from sayseg.pipeline.cache import DiskCache
from sayseg.pipeline.training.bridge import BridgeTask, Modules
from sayseg.pipeline.training.recordings import Line, Studio
from sayseg.pipeline.training.trainer import Plan, train
from sayseg.stages.listen.recognition import Recognition
from sayseg.stages.listen.text_encoder import TextEncoder
from sayseg.stages.runtime import Runtime

SENTENCES = [f"{colour} {thing}" for colour in ("red", "blue", "pale", "big old") for thing in ("cat", "car", "cup")]


def vectors(text, salt=""):
    draws = (np.random.default_rng(zlib.crc32((salt + word).encode())) for word in text.split())
    return np.stack([draw.normal(size=16) for draw in draws]).astype(np.float32)


SPACE = TextEncoder("toy", vectors, pooled=False)


def hearing_of(text):
    """The recogniser always prefers a wrong last word."""
    return Recognition(vectors(text, "heard"), {f"{text.rpartition(' ')[0]} blah": -0.5, text: -1.0})


class Toy(BridgeTask):
    stops_at = None

    def _hear(self, line, take, studio):
        return hearing_of(self._lines[line].text), "hum"

    def losses(self, *args):
        self.seen = getattr(self, "seen", 0) + 1
        if self.seen == self.stops_at:
            raise KeyboardInterrupt
        return super().losses(*args)


def toy_task(runtime, match=None, **modules):
    noise = Path("hum/noise.wav")
    noise.parent.mkdir(exist_ok=True)
    noise.touch()
    studio, lines = Studio([], [noise], (0, 40), DiskCache(Path("cache"))), [*map(Line, SENTENCES)]
    return Toy(lines, 1, studio, SPACE, match, Modules(**modules), runtime)


def train_toy(out, epochs=2, device="cpu", **modules):
    task = partial(toy_task, **modules)
    train(task, Plan(epochs, 4, 2e-3, 5e-4, decays=True), Path(out), Path(f"{out}.training"), Runtime(device))
    return Path(out)


if __name__ == "__main__":
    train_toy(sys.argv[1])
