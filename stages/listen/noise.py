"""Mixing noise into a recording."""

from pathlib import Path

import numpy as np

from sayseg.errors import InputError, UsageError
from sayseg.stages.listen.audio import RECORDINGS, Sound, read_sound, standardised

_HOLD_OUT_EVERY = 5  # one clip in this many of each class is never trained on


def noise_files(folder: Path) -> list[Path]:
    """Return the sounds below a folder. A sound's class is the name of the folder that it is in."""
    if not (files := [file for file in sorted(folder.rglob("[!.]*")) if file.suffix.lower() in RECORDINGS]):
        raise UsageError(f"{folder} holds no sounds to mix in")
    return files


def split(files: list[Path]) -> tuple[list[Path], list[Path]]:
    """Return the sounds to train on, and those held out: the second of each class, and every fifth after it."""
    places = [sum(other.parent == file.parent for other in files[:n]) for n, file in enumerate(files)]
    held = [file for file, place in zip(files, places, strict=True) if place % _HOLD_OUT_EVERY == 1]
    return sorted({*files} - {*held}), held


def mixed(speech: Sound, file: Path, snr: float, random: np.random.Generator) -> Sound:
    """Add a stretch of the noise, looped, so that the speech has ``snr`` decibels more power over its whole length."""
    import torch  # not at the top: a run that finds everything in the cache imports no PyTorch
    from torchaudio.functional import add_noise

    noise = read_sound(file)
    if not len(audible := np.flatnonzero(np.abs(noise) > 0.01)):
        raise InputError(f"{file} is silent, so it cannot be mixed in as noise")
    noise = noise[audible[0] : audible[-1] + 1]
    start = random.choice(audible) - audible[0]  # on a sound, not in a gap
    looped = np.resize(np.roll(noise, -start), len(speech))
    return standardised(add_noise(torch.tensor(speech), torch.tensor(looped), torch.tensor(snr)).numpy())
