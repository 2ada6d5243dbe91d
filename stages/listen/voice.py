"""Finding the speech in a recording, so that a recogniser is never asked to guess at noise."""

import warnings
from importlib.metadata import distribution
from io import BytesIO
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import torch

from sayseg.stages.listen.audio import RATE, Sound, Speech

_WINDOW = 512  # samples that Silero VAD judges at a time
_SETTLING = 8 * _WINDOW  # its verdict on a short word comes after the word has ended
_SPEECH = 0.5
_MARGIN = RATE  # kept around speech: soft beginnings and endings are judged to be silence
_one_at_a_time = Lock()  # the network holds its recurrent state itself


class VoiceDetector:
    def __init__(self, _device: str) -> None:
        """It is tiny and recurrent, so it stays on the CPU."""
        # The package is not imported, as that leaves PyTorch with one thread for good.
        file = Path(str(distribution("silero-vad").locate_file("silero_vad/data/silero_vad.jit")))
        with warnings.catch_warnings(action="ignore"):  # TorchScript's deprecation
            # From bytes: on Windows, TorchScript cannot open a path that is not ASCII.
            self._network: Any = torch.jit.load(BytesIO(file.read_bytes()), "cpu").eval()

    def speech_in(self, sound: Sound) -> Speech:
        """Return the sound without its long silences. It is empty if nobody speaks."""
        padded = torch.from_numpy(np.pad(sound, (0, _SETTLING)))
        with _one_at_a_time, torch.no_grad():
            chances = self._network.audio_forward(padded[None], RATE)[0].numpy()
        kept = np.zeros(len(sound), bool)
        for start in np.flatnonzero(chances > _SPEECH) * _WINDOW:
            kept[max(0, start - _MARGIN) : start + _WINDOW + _MARGIN] = True
        return Speech(sound[kept], 1 - float(chances.max()))
