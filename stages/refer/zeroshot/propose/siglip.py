"""Pictures and phrases in one space."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional
from transformers import AutoTokenizer, SiglipModel

from sayseg.errors import QueryTooLong
from sayseg.stages.arrays import Floats
from sayseg.stages.refer.resizing import stretched
from sayseg.stages.video import Picture
from sayseg.third_party.inference import optimise_for_inference
from sayseg.third_party.maps import chunk_slices
from sayseg.third_party.matmul import prefers_onednn
from sayseg.weights.catalogue import HubModel
from sayseg.weights.pretrained import load_network, load_processor

_SIDE = 224
_TOKENS, _PATCHES = 64, 196


class Siglip:
    def __init__(self, model: HubModel, device: str) -> None:
        self._network = load_network(SiglipModel, model).to(device)
        optimise_for_inference(self._network)
        self._network.vision_model.head.register_forward_pre_hook(_patches_first)
        if device == "cpu" and prefers_onednn():  # the fused kernel is then slow on so few tokens
            self._network.set_attn_implementation("eager")
        self._tokenizer = load_processor(AutoTokenizer, model)
        self._device = device

    def embed_pictures(self, pictures: Sequence[Picture]) -> Floats:
        """Embed pictures of any size as (N, D), unit length."""
        squares = np.stack([stretched(picture, _SIDE) for picture in pictures])
        batch = torch.from_numpy(squares).to(self._device).permute(0, 3, 1, 2) / 127.5 - 1
        chunks = (batch[chunk] for chunk in chunk_slices(batch, _PATCHES))
        return _unit(torch.cat([self._network.vision_model(chunk).pooler_output for chunk in chunks]))

    def embed_text(self, text: str) -> Floats:
        # One phrase a call: in a batch, rounding would depend on the other queries.
        tokens = self._tokenizer(text, padding="max_length", max_length=_TOKENS, return_tensors="pt").input_ids
        if tokens.shape[1] > _TOKENS:
            raise QueryTooLong(f"the query is {tokens.shape[1]} tokens long and SigLIP reads {_TOKENS}: shorten it")
        return _unit(self._network.text_model(tokens.to(self._device)).pooler_output)[0]


def _patches_first(_: object, inputs: tuple[torch.Tensor]) -> torch.Tensor:
    """Store the patches in the order that the pooling reads them, or it copies its weights for each one."""
    return inputs[0].transpose(0, 1).contiguous().transpose(0, 1)


def _unit(vectors: torch.Tensor) -> Floats:
    return functional.normalize(vectors.float(), dim=-1).cpu().numpy()
