"""Speech to words by Whisper."""

import numpy as np
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from sayseg.stages.listen.audio import RATE, Sound
from sayseg.weights.catalogue import HubModel
from sayseg.weights.hub import load_network, load_processor

_LONGEST = 128  # tokens: twice what a text model reads, so a query that is too long is refused there, not cut here


class Whisper:
    """Greedy decoding, in English: the referrers read no other language."""

    def __init__(self, model: HubModel, device: str) -> None:
        self._network = load_network(WhisperForConditionalGeneration, model).to(device)
        self._processor = load_processor(WhisperProcessor, model)
        tokenizer, settings = self._processor.tokenizer, self._network.generation_config
        task = ["<|en|>", "<|transcribe|>"] if settings.is_multilingual else []
        self._opening = tokenizer.convert_tokens_to_ids(["<|startoftranscript|>", *task, "<|notimestamps|>"])
        self._end = tokenizer.eos_token_id  # every later token is a special one
        self._never = [token for token in settings.suppress_tokens if token < self._end]

    def transcribe(self, sound: Sound) -> str:
        network = self._network
        spectrogram = self._processor(np.pad(sound, (RATE // 4, 0)), sampling_rate=RATE, return_tensors="pt")
        heard = network.model.encoder(spectrogram.input_features.to(network.device)).last_hidden_state
        said: list[int] = []
        past = None
        while len(said) < _LONGEST:
            given = torch.tensor([said[-1:] or self._opening], device=network.device)
            output = network.model.decoder(given, encoder_hidden_states=heard, past_key_values=past, use_cache=True)
            logits, past = network.proj_out(output.last_hidden_state[0, -1])[: self._end + 1], output.past_key_values
            logits[self._never] = -torch.inf
            if (token := int(logits.argmax())) == self._end:
                break
            said.append(token)
        return self._processor.tokenizer.decode(said).strip()
