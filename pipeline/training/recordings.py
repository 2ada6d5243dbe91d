"""Recordings to train a bridge on: a sentence, spoken, with noise mixed in. Each is made once and kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sayseg.pipeline.cache import DiskCache, hash_of
from sayseg.pipeline.files import replacing
from sayseg.pipeline.training.voices import speak
from sayseg.stages.listen.audio import read_sound, write_sound
from sayseg.stages.listen.noise import mixed

_VERSION = 1


@dataclass(frozen=True)
class Line:
    """A sentence, and perhaps a person's recording of it."""

    text: str
    recording: Path | None = None


@dataclass(frozen=True)
class Studio:
    voices: Sequence[str]
    noises: Sequence[Path]
    snr: tuple[float, float]
    cache: DiskCache

    def take(self, line: Line, number: int) -> tuple[Path, str]:
        """Return a recording's file, and the class of the noise in it."""
        said = self.cache.digest([line.recording]) if line.recording else line.text
        random = np.random.default_rng(int(hash_of([said, number]), 16))
        voice = self.voices[int(random.integers(len(self.voices)))]
        noise = self.noises[int(random.integers(len(self.noises)))]
        snr = random.uniform(*self.snr)
        key = hash_of([_VERSION, said, number, voice, self.cache.digest([noise]), snr])
        file = self.cache.path("takes", key, ".wav")
        if not file.is_file():
            speech = read_sound(line.recording) if line.recording else speak(line.text, voice, random)
            with replacing(file) as draft:
                write_sound(draft, mixed(speech, noise, snr, random))
        return file, noise.parent.name
