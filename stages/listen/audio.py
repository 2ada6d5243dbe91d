"""Reading and writing a recording."""

import wave
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from sayseg.errors import InputError

Sound = NDArray[np.float32]
"""Mono samples at ``RATE``."""

RATE = 16_000
LONGEST_RECORDING = 600  # seconds
RECORDINGS = {".aac", ".aif", ".aiff", ".amr", ".caf", ".flac", ".m4a", ".mka", ".mp3", ".mp4", ".oga", ".ogg"}
RECORDINGS |= {".opus", ".wav", ".webm", ".wma"}


@dataclass(frozen=True)
class Speech:
    sound: Sound
    no_speech_probability: float
    """The voice detector's, for the most voice-like window."""


def read_sound(file: Path) -> Sound:
    """Decode any audio that FFmpeg reads, at a standard loudness."""
    resampler = av.AudioResampler("fltp", rate=RATE)
    pieces, length = [], 0
    try:
        with av.open(file.absolute()) as container:
            if not container.streams.audio:
                raise InputError(f"{file} has no sound track")
            for frame in container.decode(audio=0):
                pieces += [piece.to_ndarray() for piece in resampler.resample(frame)]
                length += frame.samples
                if length > LONGEST_RECORDING * frame.sample_rate:
                    raise InputError(f"{file} is longer than {LONGEST_RECORDING} s: cut it down to the query")
            pieces += [piece.to_ndarray() for piece in resampler.resample(None)]
    except (av.FFmpegError, ValueError) as error:
        raise InputError(f"{file} cannot be read as a recording: {getattr(error, 'strerror', error)}") from error
    if not pieces:
        return np.zeros(0, np.float32)
    channels = np.nan_to_num(np.concatenate(pieces, axis=1))
    # The loudest channel, not the mix: in a mix, a microphone wired in opposite phase cancels itself.
    return standardised(channels[channels.std(axis=1).argmax()])


def standardised(sound: NDArray[Any]) -> Sound:
    """Bring a sound to the standard loudness."""
    sound = sound - sound.mean()
    return (sound * (0.7 / max(float(np.abs(sound).max()), 1e-6))).astype(np.float32)


def write_sound(file: Path, sound: Sound) -> None:
    with wave.open(str(file), "wb") as stream:
        stream.setparams((1, 2, RATE, len(sound), "NONE", ""))
        stream.writeframes((sound * 32767).round().astype("<i2").tobytes())
