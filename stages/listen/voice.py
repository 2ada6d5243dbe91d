"""Voice activity detection by Silero VAD, so that a recogniser is never asked to transcribe noise.

Only the weights come from the silero-vad package. Importing it would leave PyTorch with one thread for good, and
its loaders need either TorchScript, which PyTorch no longer has, or ONNX Runtime.
"""

from importlib.metadata import distribution

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

from sayseg.stages.arrays import Floats
from sayseg.stages.listen.audio import RATE, Sound, Speech

_WINDOW = 512  # samples that Silero VAD judges at a time
_SETTLING = 8 * _WINDOW  # its verdict on a short word comes after the word has ended
_SPEECH = 0.5
_MARGIN = RATE  # kept around speech: soft beginnings and endings are judged to be silence


class VoiceDetector:
    def __init__(self, _device: str) -> None:
        """It is tiny and recurrent, so it stays on the CPU."""
        file = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k.safetensors")
        self._weights = load_file(str(file))
        with torch.random.fork_rng([]):  # its initial weights must not use up the caller's random numbers
            self._lstm = nn.LSTM(128, 128)
        state = {name: self._weights[f"lstm_cell.{name.removesuffix('_l0')}"] for name in self._lstm.state_dict()}
        self._lstm.load_state_dict(state)

    def speech_in(self, sound: Sound) -> Speech:
        """Return the sound without its long silences. It is empty if nobody speaks."""
        with torch.autocast("cpu", enabled=False):  # a training may have switched it on
            probabilities = self.speech_probabilities(np.pad(sound, (0, _SETTLING)))
        kept = np.zeros(len(sound), bool)
        for start in np.flatnonzero(probabilities > _SPEECH) * _WINDOW:
            kept[max(0, start - _MARGIN) : start + _WINDOW + _MARGIN] = True
        return Speech(sound[kept], 1 - float(probabilities.max()))

    @torch.no_grad()
    def speech_probabilities(self, sound: Sound) -> Floats:
        """Return one for each window. The convolutions take all windows as a batch, and the LSTM as a sequence."""
        context = _WINDOW // 8  # samples on each side: the real ones before a window, and a reflection after it
        samples = torch.from_numpy(np.pad(sound, (context, -len(sound) % _WINDOW)))
        windows = functional.pad(samples.unfold(0, context + _WINDOW, _WINDOW), (0, context), "reflect")
        spectra = functional.conv1d(windows[:, None], self._weights["stft_conv.weight"], stride=_WINDOW // 4)
        features = torch.hypot(*spectra.chunk(2, 1))  # magnitudes, (windows, 129 frequencies, 4 frames)
        for layer, stride in enumerate((1, 2, 2, 1), 1):
            features = self._convolve(f"conv{layer}", features, stride=stride, padding=1).relu()
        states, _ = self._lstm(features[..., 0])
        return self._convolve("final_conv", states.relu().T)[0].sigmoid().numpy()

    def _convolve(self, layer: str, features: torch.Tensor, stride: int = 1, padding: int = 0) -> torch.Tensor:
        weight, bias = self._weights[f"{layer}.weight"], self._weights[f"{layer}.bias"]
        return functional.conv1d(features, weight, bias, stride, padding)
