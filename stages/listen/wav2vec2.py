"""Speech to words by wav2vec2, the recogniser that the STBridge paper compares with."""

import re

import numpy as np
from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

from sayseg.stages.listen.audio import RATE, Speech
from sayseg.stages.listen.recognition import Recognition
from sayseg.weights.catalogue import HubModel
from sayseg.weights.pretrained import load_network, load_processor

_MOST_DOUBT = 0.05  # no-speech probability: wav2vec2 gives none of its own, so the voice detector must be sure


class Wav2Vec2:
    def __init__(self, model: HubModel, device: str) -> None:
        self._network = load_network(Wav2Vec2ForCTC, model).to(device)
        self._processor = load_processor(Wav2Vec2Processor, model)

    def hear(self, speech: Speech) -> Recognition | None:
        if speech.no_speech_probability > _MOST_DOUBT:
            return None
        samples = self._processor(np.pad(speech.sound, RATE // 4), sampling_rate=RATE, return_tensors="pt").input_values
        states = self._network.wav2vec2(samples.to(self._network.device)).last_hidden_state[0]
        words = self._processor.decode(self._network.lm_head(states).argmax(-1)).lower()
        return Recognition(states.float().cpu().numpy(), {words: 0.0}) if re.search(r"\w", words) else None
