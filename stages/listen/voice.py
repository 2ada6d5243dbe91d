"""Finding the speech in a recording, so that a recogniser is never asked to guess at noise."""

import warnings
from typing import Any

import numpy as np
import torch

from sayseg.stages.listen.audio import RATE, Sound

_WINDOW = 512  # samples that Silero VAD judges at a time
_SPEECH = 0.5
_MARGIN = RATE  # kept around speech: soft beginnings and endings are judged to be silence


class VoiceDetector:
    def __init__(self, _device: str) -> None:
        """It is tiny and recurrent, so it stays on the CPU."""
        threads = torch.get_num_threads()
        from silero_vad import load_silero_vad

        torch.set_num_threads(threads)  # that import sets it to 1 for the whole process
        with warnings.catch_warnings(action="ignore"):  # TorchScript's deprecation
            self._network: Any = load_silero_vad()

    def probabilities(self, sound: Sound) -> Sound:
        """Return how likely each window is to be speech, and some more for the decision to settle after the end."""
        padded = torch.from_numpy(np.pad(sound, (0, 8 * _WINDOW)))
        with torch.no_grad():
            return self._network.audio_forward(padded[None], RATE)[0].numpy()

    def speech_in(self, sound: Sound) -> Sound:
        """Return the sound without its long silences. It is empty if nobody speaks."""
        kept = np.zeros(len(sound), bool)
        for start in np.flatnonzero(self.probabilities(sound) > _SPEECH) * _WINDOW:
            kept[max(0, start - _MARGIN) : start + _WINDOW + _MARGIN] = True
        return sound[kept]
