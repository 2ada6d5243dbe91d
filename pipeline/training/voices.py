"""Synthetic speech, by Piper. There are few voices, so each take gets its own pitch, pace, room and channel."""

from functools import cache
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download

from sayseg.errors import SaysegError, UsageError
from sayseg.stages.listen.audio import RATE, Sound, standardised

_REPOSITORY, _REVISION = "rhasspy/piper-voices", "787e2bde51f316fdd6727dbe37b765f37c766413"


def speak(sentence: str, voice: str, random: np.random.Generator | None = None) -> Sound:
    """Say a sentence in a voice such as ``en_US-john-medium``: varied if there is a generator, else as it is."""
    from piper import SynthesisConfig

    pitch, pace = np.exp(random.uniform(-0.2, 0.2, 2)) if random else (1.0, 1.0)
    # Played faster, speech rises in pitch and formants. It is spoken slower first, to keep its pace.
    chunks = list(_voice(voice).synthesize(f"{sentence}.", SynthesisConfig(length_scale=float(pitch / pace))))
    sound = np.pad(np.concatenate([chunk.audio_float_array for chunk in chunks]), RATE // 5)
    length = round(len(sound) * RATE / (chunks[0].sample_rate * pitch))
    spectrum = np.fft.rfft(sound)[: length // 2 + 1]
    if random:
        spectrum = spectrum * (_room(length, random) * _channel(length, random))[: len(spectrum)]
    return standardised(np.fft.irfft(spectrum, length))


def _room(length: int, random: np.random.Generator) -> Any:
    """The direct sound, and an echo that dies by 60 dB in up to 0.6 s."""
    echo = random.normal(size=length) * 1000 ** (-np.arange(length) / RATE / random.uniform(0.1, 0.6))
    return 1 + np.fft.rfft(echo / np.linalg.norm(echo) * random.uniform(0, 0.6))


def _channel(length: int, random: np.random.Generator) -> Any:
    """A microphone's uneven response, within a band that may be as narrow as a telephone's."""
    hertz = np.fft.rfftfreq(length, 1 / RATE) + 1
    uneven = 10 ** (np.interp(np.log(hertz), np.linspace(4, 9, 6), random.uniform(-6, 6, 6)) / 20)
    return uneven / (1 + (random.uniform(30, 300) / hertz) ** 4) / (1 + (hertz / random.uniform(3400, 12_000)) ** 8)


@cache
def _voice(name: str) -> Any:
    from piper import PiperVoice

    if name.count("-") != 2:
        raise UsageError(f"{name!r} is not the name of a Piper voice, like en_US-john-medium")
    path = f"{name.partition('_')[0]}/{name.replace('-', '/')}/{name}.onnx"
    try:
        return PiperVoice.load(*(hf_hub_download(_REPOSITORY, n, revision=_REVISION) for n in (path, f"{path}.json")))
    except OSError as error:
        raise SaysegError(f"cannot download the voice {name} from Hugging Face: {error}") from error
