"""ReferFormer's text encoder, from sentences to token features."""

import hashlib
from functools import cache, partial
from typing import Any

import torch
from tokenizers import Tokenizer

from sayseg.errors import QueryTooLong
from sayseg.stages.arrays import Floats, packed, unpacked
from sayseg.stages.listen.text_encoder import TextEncoder
from sayseg.stages.refer.wording import description
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Cache
from sayseg.third_party.referformer.text import LONGEST, Text, encode_text
from sayseg.weights.catalogue import ROBERTA, ROBERTA_TOKENIZER
from sayseg.weights.hub import folder


def tokenize(sentence: str) -> list[int]:
    return _tokenizer().encode(sentence).ids


@cache
def _tokenizer() -> Tokenizer:
    return Tokenizer.from_file(str(folder(ROBERTA_TOKENIZER) / "tokenizer.json"))


class Roberta:
    def __init__(self, encoder: Any) -> None:
        self.encoder, self._device = encoder, encoder.pooler.dense.weight.device
        self._identity = ""

    def encode(self, sentence: str) -> Text:
        if len(tokens := tokenize(sentence)) > LONGEST:
            raise QueryTooLong(f"the query is {len(tokens)} tokens long and RoBERTa reads {LONGEST}: shorten it")
        return encode_text(self.encoder, torch.tensor([tokens], device=self._device))

    def from_states(self, states: torch.Tensor) -> Text:
        """Complete a bridge's (L, 768) states with this encoder's own pooler."""
        words = states.to(self._device)[None]
        return Text(words, self.encoder.pooler(words), torch.ones_like(words[..., 0], dtype=torch.bool))

    def as_text_encoder(self, cache: Cache, runtime: Runtime) -> TextEncoder:
        """Return this encoder as the target of a speech bridge, identified by a sample of its weights."""

        def compute(sentence: str) -> Any:
            with runtime.computing():
                return packed(self.encode(sentence).words[0].float().cpu().numpy())

        def encode(text: str) -> Floats:
            key = [self._identity, runtime.identity, description(text)]
            return unpacked(cache.get_or_compute("states", key, partial(compute, description(text))))

        if not self._identity:  # the pooler comes after what a bridge gives, so it may differ
            weights = (w for name, w in sorted(self.encoder.named_parameters()) if not name.startswith("pooler"))
            sampled = b"".join(weight.flatten()[::97].cpu().numpy().tobytes() for weight in weights)
            self._identity = f"roberta {hashlib.sha256(sampled).hexdigest()[:16]}"
        return TextEncoder(self._identity, encode, pooled=False)


def pretrained_roberta(device: str) -> Roberta:
    from transformers import RobertaModel

    from sayseg.weights.pretrained import load_network

    return Roberta(load_network(RobertaModel, ROBERTA).to(device))
