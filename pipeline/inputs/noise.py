"""Mixing seeded noise into a run's recordings, as the STBridge paper evaluates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from sayseg.errors import InputError, UsageError
from sayseg.pipeline.cache import DiskCache, hash_of
from sayseg.pipeline.files import replacing
from sayseg.stages.listen.audio import read_sound, write_sound
from sayseg.stages.listen.noise import mixed, noise_files
from sayseg.stages.query import Query


@dataclass(frozen=True)
class Noise:
    folder: Path
    snr: float
    seed: int

    @classmethod
    def given(cls, folder: str | Path | None, snr: float | None, seed: int) -> Noise | None:
        if (folder is None) != (snr is None) or (snr is not None and not abs(snr) <= 100):
            raise UsageError("--noise and --snr go together, with decibels from -100 to 100")
        return None if folder is None or snr is None else cls(Path(folder), snr, seed)

    def added(self, query: Query, cache: DiskCache) -> Query:
        """A recording's noise is drawn from its content and the seed, so it is the same at every ratio."""
        if query.recording is None or not (recording := Path(query.recording)).is_file():
            return query
        said = cache.digest([recording])
        random = np.random.default_rng(int(hash_of([said, self.seed]), 16))
        noise = self._files[int(random.integers(len(self._files)))]
        file = cache.path("noisy", hash_of([said, self.seed, cache.digest([noise]), float(self.snr)]), ".wav")
        if not file.is_file():
            try:
                speech = read_sound(recording)
            except InputError:  # listening says why, and fails this query alone
                return query
            if not speech.any():
                return query
            with replacing(file) as draft:
                write_sound(draft, mixed(speech, noise, self.snr, random))
        return replace(query, recording=file)

    @cached_property
    def _files(self) -> Sequence[Path]:
        return noise_files(self.folder)
