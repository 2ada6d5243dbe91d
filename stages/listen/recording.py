"""A spoken query's file, and the noise to mix into it, as the STBridge paper evaluates."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sayseg.errors import InputError
from sayseg.stages.listen.audio import Sound, read_sound
from sayseg.stages.listen.noise import mixed, noise_files
from sayseg.stages.step import Cache


@dataclass(frozen=True)
class Noise:
    folder: Path
    snr: float
    seed: int

    def draw(self, speech_digest: str) -> tuple[Path, np.random.Generator]:
        """Choose a recording's noise from its content and the seed, so that it is the same at every ratio."""
        entropy = hashlib.sha256(json.dumps([speech_digest, self.seed]).encode()).digest()[:16]
        random = np.random.default_rng(int.from_bytes(entropy))
        return self._files[int(random.integers(len(self._files)))], random

    @cached_property
    def _files(self) -> Sequence[Path]:
        return noise_files(self.folder)


@dataclass(frozen=True)
class Recording:
    file: Path
    noise: Noise | None = None

    def cache_key(self, cache: Cache) -> Any:
        if not self.file.is_file():
            raise InputError(f"there is no recording {self.file}")
        digest = cache.digest([self.file])
        if not self.noise:
            return digest
        noise_file, _ = self.noise.draw(digest)
        return [digest, cache.digest([noise_file]), self.noise.seed, self.noise.snr]

    def read(self, cache: Cache) -> Sound:
        speech = read_sound(self.file)
        if not self.noise or not speech.any():  # silence has no power to set the ratio by
            return speech
        noise_file, random = self.noise.draw(cache.digest([self.file]))
        return mixed(speech, noise_file, self.noise.snr, random)
