"""Augmented recordings to train a bridge on: a sentence, spoken, with noise mixed in. Each is made once and cached."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sayseg.pipeline.cache import DiskCache, hash_of
from sayseg.pipeline.files import atomic_file
from sayseg.pipeline.training.voices import speak
from sayseg.stages.listen.audio import read_sound, write_sound
from sayseg.stages.listen.noise import mixed

_VERSION = 2


@dataclass(frozen=True)
class Utterance:
    text: str
    recording: Path | None = None  # of a person. Without one, the text is synthesised


@dataclass(frozen=True)
class NoisyRecording:
    utterance: int  # its number
    file: Path
    noise_class: str


@dataclass(frozen=True)
class AugmentedSpeech:
    utterances: Sequence[Utterance]
    variants: int  # augmented recordings of each
    voices: Sequence[str]
    noises: Sequence[Path]
    snr: tuple[float, float]
    cache: DiskCache

    def recording(self, number: int, variant: int) -> NoisyRecording:
        utterance = self.utterances[number]
        content = self.cache.digest([utterance.recording]) if utterance.recording else utterance.text
        random = np.random.default_rng(int(hash_of([content, variant]), 16))
        voice = self.voices[int(random.integers(len(self.voices)))]
        noise = self.noises[int(random.integers(len(self.noises)))]
        snr = random.uniform(*self.snr)
        key = hash_of([_VERSION, content, variant, voice, self.cache.digest([noise]), snr])
        file = self.cache.path("takes", key, ".wav")
        if not file.is_file():
            speech = read_sound(utterance.recording) if utterance.recording else speak(utterance.text, voice, random)
            with atomic_file(file) as draft:
                write_sound(draft, mixed(speech, noise, snr, random))
        return NoisyRecording(number, file, noise.parent.name)
