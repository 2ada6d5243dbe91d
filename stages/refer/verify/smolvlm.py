"""SmolVLM2 as a verifier. A picture is encoded once, and all its questions are answered in one pass."""

from collections.abc import Sequence
from copy import deepcopy
from functools import lru_cache
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor
from transformers import SmolVLMForConditionalGeneration

from sayseg.stages.refer.resizing import stretched
from sayseg.stages.video import Picture
from sayseg.third_party.inference import optimise_for_inference
from sayseg.weights.catalogue import HubModel
from sayseg.weights.hub import folder
from sayseg.weights.pretrained import load_network

_SIDE = 512
_KEPT_PICTURES = 48  # each takes 6 MB, and spares nearly all the work of a further question

# The model's chat template, for one picture that is not split into tiles.
_BEFORE_PICTURE = "<|im_start|>User:<fake_token_around_image><global-img>"
_AFTER_PICTURE = "<fake_token_around_image>"
_AFTER_QUESTION = "<end_of_utterance>\nAssistant:"


class SmolVlm:
    def __init__(self, model: HubModel, device: str) -> None:
        network = load_network(SmolVLMForConditionalGeneration, model).to(device)
        self._tokenizer = Tokenizer.from_file(str(folder(model) / "tokenizer.json"))
        [yes], [no] = self._tokens(" Yes"), self._tokens(" No")
        self._yes_minus_no = network.lm_head.weight[yes] - network.lm_head.weight[no]
        self._network, self._device = network.model, device
        optimise_for_inference(self._network)
        self._read_picture = lru_cache(_KEPT_PICTURES)(self._key_values)

    def log_odds(self, picture: Picture, questions: Sequence[str]) -> list[float]:
        key_values = self._read_picture(stretched(picture, _SIDE).tobytes())
        known = key_values.get_seq_length()
        endings = [self._embed(question + _AFTER_QUESTION) for question in questions]
        lengths = torch.tensor([len(ending) for ending in endings])
        positions, visible = _side_by_side(known, lengths)
        states = self._network.text_model(
            inputs_embeds=torch.cat(endings)[None],
            position_ids=positions[None].to(self._device),
            attention_mask=visible[None, None].to(self._device),
            cache=deepcopy(key_values),  # the questions are appended to it
        ).last_hidden_state[0]
        last_tokens = lengths.cumsum(0) - 1
        return (states[last_tokens].float() * self._yes_minus_no).sum(1).tolist()

    def _key_values(self, square: bytes) -> Any:
        """Return the language model's key-value cache for the prompt up to the question."""
        parts = self._embed(_BEFORE_PICTURE), self._embed_picture(square), self._embed(_AFTER_PICTURE)
        return self._network.text_model(inputs_embeds=torch.cat(parts)[None], use_cache=True).cache

    def _tokens(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def _embed(self, text: str) -> Tensor:
        return self._network.text_model.embed_tokens(torch.tensor(self._tokens(text), device=self._device))

    def _embed_picture(self, square: bytes) -> Tensor:
        pixels = torch.frombuffer(bytearray(square), dtype=torch.uint8).view(1, _SIDE, _SIDE, 3).to(self._device)
        patches = self._network.vision_model(pixels.permute(0, 3, 1, 2) / 127.5 - 1).last_hidden_state
        return self._network.connector(patches)[0]


def _side_by_side(known: int, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Return positions and an attention mask with which each question follows the known tokens, and sees no other."""
    question = torch.arange(len(lengths)).repeat_interleave(lengths)
    positions = known + torch.cat([torch.arange(int(length)) for length in lengths])
    own_words = (question[:, None] == question).tril()
    return positions, torch.cat([own_words.new_ones(len(question), known), own_words], 1)
