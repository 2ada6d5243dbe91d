"""Synthetic speech, by Piper. There are few voices, so each recording gets its own pitch, tempo, room and channel."""

from functools import cache
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from torchaudio import functional

from sayseg.errors import SaysegError, UsageError
from sayseg.stages.listen.audio import RATE, Sound, standardised

_REPOSITORY, _REVISION = "rhasspy/piper-voices", "787e2bde51f316fdd6727dbe37b765f37c766413"


def speak(sentence: str, voice: str, random: np.random.Generator | None = None) -> Sound:
    """Say a sentence in a voice such as ``en_US-john-medium``: augmented if there is a generator, else as it is."""
    from piper_tts import SynthesisConfig

    pitch, tempo = np.exp(random.uniform(-0.2, 0.2, 2)) if random else (1.0, 1.0)
    # Played faster, speech rises in pitch and formants. It is spoken slower first, to keep its tempo.
    chunks = list(_voice(voice).synthesize(f"{sentence}.", SynthesisConfig(length_scale=float(pitch / tempo))))
    sound = torch.from_numpy(np.pad(np.concatenate([chunk.audio_float_array for chunk in chunks]), RATE // 5))
    played_at = 50 * round(chunks[0].sample_rate * pitch / 50)  # a large common divisor keeps the filter bank small
    bandwidth = min(1, random.uniform(3400, 12_000) / (RATE / 2)) if random else 1  # as narrow as a telephone's
    sound = functional.resample(sound, played_at, RATE, lowpass_filter_width=16, rolloff=0.99 * bandwidth)
    return standardised((_equalised(_reverberated(sound, random), random) if random else sound).numpy())


def _reverberated(sound: torch.Tensor, random: np.random.Generator) -> torch.Tensor:
    """Add reverberation that dies by 60 dB in up to 0.6 s."""
    decay = np.geomspace(1, 1e-3, round(RATE * random.uniform(0.1, 0.6)))
    response = random.normal(size=len(decay)) * decay
    response *= random.uniform(0, 0.6) / np.linalg.norm(response)
    return sound + functional.fftconvolve(sound, torch.from_numpy(response))[: len(sound)]


def _equalised(sound: torch.Tensor, random: np.random.Generator) -> torch.Tensor:
    """Imitate a microphone's weak bass and uneven response. It is turned down first, as the filters clip at 1."""
    sound = functional.highpass_biquad(sound / 100, RATE, random.uniform(30, 300))
    for hertz in 150, 400, 1100, 3000, 7000:
        sound = functional.equalizer_biquad(sound, RATE, hertz, gain=random.uniform(-6, 6))
    return sound


@cache
def _voice(name: str) -> Any:
    from piper_tts import PiperVoice

    if name.count("-") != 2:
        raise UsageError(f"{name!r} is not the name of a Piper voice, like en_US-john-medium")
    path = f"{name.partition('_')[0]}/{name.replace('-', '/')}/{name}.onnx"
    try:
        model, config = (hf_hub_download(_REPOSITORY, file, revision=_REVISION) for file in (path, f"{path}.json"))
        return PiperVoice.load(model, config)
    except OSError as error:
        raise SaysegError(f"cannot download the voice {name} from Hugging Face: {error}") from error
