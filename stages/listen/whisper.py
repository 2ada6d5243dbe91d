"""Speech to words by Whisper."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from sayseg.stages.listen.audio import RATE, Speech
from sayseg.stages.listen.beams import BeamSearch
from sayseg.stages.listen.recognition import Recognition
from sayseg.third_party.inference import optimise_for_inference
from sayseg.third_party.whisper import Whisper
from sayseg.weights.catalogue import HubModel
from sayseg.weights.pretrained import load_network, load_processor

# Given as what was said before, so that a lone word is taken for a thing's name: "bench", not "thank you".
_CONTEXT = "Things in the picture: man on the left. Dog. Red car. Bottle."
_LONGEST = 128  # tokens: twice what a text model reads, so a query that is too long is refused there, not cut here
_BEAMS = 5
_POOLED = 4  # encoder states, of 20 ms each, in one of a bridge's features
_COLUMNS = 100  # spectrogram frames in a second
# Coughs and bleats fool the voice detector, and Whisper puts words to anything, but they are seldom both sure of a
# noise. This bound on their no-speech probabilities' product refuses all ESC-50's sounds, and few spoken words.
_MOST_DOUBT = 0.0012


class WhisperRecogniser:
    """In English: the referrers read no other language."""

    margin = 1.0
    """Seconds of padding that are encoded with the speech. 30 gives Whisper's own computation."""

    def __init__(self, model: HubModel, device: str) -> None:
        layers = load_network(WhisperForConditionalGeneration, model).to(device)
        optimise_for_inference(layers)
        self._network = Whisper(layers)
        self._processor = load_processor(WhisperProcessor, model)
        tokenizer, settings = self._processor.tokenizer, layers.generation_config
        task = ["<|en|>", "<|transcribe|>"] * settings.is_multilingual
        opening = tokenizer.convert_tokens_to_ids(["<|startoftranscript|>", *task, "<|notimestamps|>"])
        context = tokenizer.get_prompt_ids(_CONTEXT).tolist()
        self._prompt, self._start = torch.tensor(context + opening, device=device), len(context)
        self._end = tokenizer.eos_token_id  # the last of the tokens that are text
        self._no_speech = opening[-1] - 1  # its name differs between releases, and its place does not
        vocabulary = tokenizer.get_vocab()
        self._brackets = [id_ for token, id_ in vocabulary.items() if token.lstrip("Ġ").startswith(("(", "[", "*"))]
        self._suppressed, self._suppressed_first = settings.suppress_tokens, settings.begin_suppress_tokens

    def hear(self, speech: Speech) -> Recognition | None:
        network, sound = self._network, np.pad(speech.sound, (RATE // 4, 0))
        with torch.autocast("cpu", enabled=False):  # the spectrogram passes through NumPy, which has no bfloat16
            window = self._processor(sound, sampling_rate=RATE, return_tensors="pt").input_features
        columns = 2 * round((len(sound) / RATE + self.margin) * _COLUMNS / 2)
        encoded = network.encode(window[..., :columns].to(network.device))
        states, past = network.decode(self._prompt[None], encoded)
        at_start, first = network.logits(states[0, [self._start, -1]])
        # The chance that Whisper marks the sound as no speech, plus that of a caption such as "(coughs)".
        no_speech = at_start.softmax(0)[self._no_speech] + first.softmax(0)[self._brackets].sum()
        if speech.no_speech_probability * no_speech > _MOST_DOUBT:
            return None
        first[self._suppressed_first] = -torch.inf
        logits, beams = first[None], BeamSearch(_BEAMS, self._end, self._words)
        for _ in range(_LONGEST):
            logits[:, self._suppressed] = -torch.inf
            if not (steps := beams.advance(logits[:, : self._end + 1].log_softmax(1))):
                break
            parents, tokens = torch.tensor(steps, device=network.device).T
            states, past = network.decode(tokens[:, None], encoded, [(k[parents], v[parents]) for k, v in past])
            logits = network.logits(states[:, 0])
        features = functional.avg_pool1d(encoded.states[0].T.float(), _POOLED, ceil_mode=True).T
        return Recognition(features.cpu().numpy(), hypotheses) if (hypotheses := beams.sentences()) else None

    def _words(self, tokens: Sequence[int]) -> str:
        return self._processor.decode(tokens, clean_up_tokenization_spaces=False).strip()
