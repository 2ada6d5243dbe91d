"""Mixing noise into a recording."""

from pathlib import Path

import numpy as np

from sayseg.errors import InputError, UsageError
from sayseg.stages.listen.audio import RECORDINGS, Sound, read_sound, standardised

_HELD_BACK = 5  # one clip in this many of each class is never trained on


def noise_files(folder: Path) -> list[Path]:
    """Return the sounds below a folder. A sound's class is the name of the folder that it is in."""
    if not (files := [file for file in sorted(folder.rglob("[!.]*")) if file.suffix.lower() in RECORDINGS]):
        raise UsageError(f"{folder} holds no sounds to mix in")
    return files


def split(files: list[Path]) -> tuple[list[Path], list[Path]]:
    """Return the sounds to train on, and those held back: the second of each class, and every fifth after it."""
    places = [sum(other.parent == file.parent for other in files[:n]) for n, file in enumerate(files)]
    held = [file for file, place in zip(files, places, strict=True) if place % _HELD_BACK == 1]
    return sorted({*files} - {*held}), held


def mixed(speech: Sound, file: Path, snr: float, random: np.random.Generator) -> Sound:
    """Add a stretch of the noise, looped, so that the speech has ``snr`` decibels more power over its whole length."""
    noise = read_sound(file)
    if not len(heard := np.flatnonzero(np.abs(noise) > 0.01)):
        raise InputError(f"{file} is silent, so it cannot be mixed in as noise")
    noise = noise[heard[0] : heard[-1] + 1]
    noise = np.resize(np.roll(noise, heard[0] - random.choice(heard)), len(speech))  # begins on a sound, not in a gap
    return standardised(speech + noise * (np.linalg.norm(speech) / np.linalg.norm(noise) * 10 ** (-snr / 20)))
