"""Speech to words by Whisper."""

import numpy as np
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor
from transformers.modeling_outputs import BaseModelOutput

from sayseg.stages.listen.audio import RATE, Speech
from sayseg.weights.catalogue import HubModel
from sayseg.weights.hub import load_network, load_processor, quiet

# Given as what was said before, so that a lone word is taken for a thing's name: "bench", not "thank you".
_CONTEXT = "Things in the picture: man on the left. Dog. Red car. Bottle."
_LONGEST = 128  # tokens: twice what a text model reads, so a query that is too long is refused there, not cut here
# Coughs and bleats fool the voice detector, and Whisper puts words to anything, but they are seldom both sure of a
# noise. This bound on the product of their doubts lies between people's single words and ESC-50's sounds.
_MOST_DOUBT = 0.0025


class Whisper:
    """Greedy decoding, in English: the referrers read no other language."""

    def __init__(self, model: HubModel, device: str) -> None:
        self._network = load_network(WhisperForConditionalGeneration, model).to(device)
        self._processor = load_processor(WhisperProcessor, model)
        tokenizer, multilingual = self._processor.tokenizer, self._network.generation_config.is_multilingual
        self._task = {"language": "en", "task": "transcribe"} if multilingual else {}
        self._context = tokenizer.get_prompt_ids(_CONTEXT, return_tensors="pt").to(device)
        opening = ["<|startoftranscript|>", *["<|en|>", "<|transcribe|>"] * multilingual, "<|notimestamps|>"]
        self._opening = torch.tensor(tokenizer.convert_tokens_to_ids(opening), device=device)
        self._no_speech = int(self._opening[-1]) - 1  # its name differs between releases, and its place does not
        vocabulary = tokenizer.get_vocab()
        self._brackets = [id_ for token, id_ in vocabulary.items() if token.lstrip("Ġ").startswith(("(", "[", "*"))]

    def transcribe(self, speech: Speech) -> str:
        features = self._processor(np.pad(speech.sound, (RATE // 4, 0)), sampling_rate=RATE, return_tensors="pt")
        encoded = self._network.model.encoder(features.input_features.to(self._network.device))
        if speech.doubt * self._doubt(encoded) > _MOST_DOUBT:
            return ""
        with quiet():
            tokens = self._network.generate(
                encoder_outputs=encoded, prompt_ids=self._context, max_new_tokens=_LONGEST, num_beams=1, **self._task
            )
            return self._processor.decode(tokens[0], skip_special_tokens=True).strip()

    def _doubt(self, encoded: BaseModelOutput) -> float:
        """The chance that Whisper marks the sound as no speech, plus that of a caption such as "(coughs)"."""
        given = torch.cat([self._context, self._opening])[None]
        states = self._network.model.decoder(given, encoder_hidden_states=encoded[0], use_cache=False)[0]
        at_start, at_first_word = self._network.proj_out(states[0, [len(self._context), -1]]).float().softmax(-1)
        return float(at_start[self._no_speech] + at_first_word[self._brackets].sum())
