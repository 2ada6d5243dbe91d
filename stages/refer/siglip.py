"""Pictures and phrases in one space."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional
from transformers import AutoTokenizer, SiglipModel

from sayseg.errors import QueryTooLong
from sayseg.stages.refer.proposal import Embedding
from sayseg.stages.video import Picture
from sayseg.third_party.inference import streamline
from sayseg.weights.catalogue import SIGLIP
from sayseg.weights.pretrained import load_network, load_processor

SIDE = 224
_TOKENS = 64


class Siglip:
    def __init__(self, device: str) -> None:
        self._network = load_network(SiglipModel, SIGLIP).to(device)
        streamline(self._network)
        self._tokenizer = load_processor(AutoTokenizer, SIGLIP)
        self._device = device

    def embed_pictures(self, pictures: Sequence[Picture]) -> Embedding:
        """Embed SIDE x SIDE pictures as (N, D), unit length."""
        batch = torch.from_numpy(np.stack(pictures)).to(self._device).permute(0, 3, 1, 2) / 127.5 - 1
        return _unit(self._network.vision_model(batch).pooler_output)

    def embed_text(self, text: str) -> Embedding:
        # One phrase a call: in a batch, rounding would depend on the other queries.
        tokens = self._tokenizer(text, padding="max_length", max_length=_TOKENS, return_tensors="pt").input_ids
        if tokens.shape[1] > _TOKENS:
            raise QueryTooLong(f"the query is {tokens.shape[1]} tokens long and SigLIP reads {_TOKENS}: shorten it")
        return _unit(self._network.text_model(tokens.to(self._device)).pooler_output)[0]


def _unit(vectors: torch.Tensor) -> Embedding:
    return functional.normalize(vectors.float(), dim=-1).cpu().numpy()
