"""SmolVLM2 as a verifier. A picture is encoded once, and all its questions are answered in one pass."""

from collections.abc import Sequence

import cv2
import torch
from tokenizers import Tokenizer
from torch import Tensor
from transformers import SmolVLMForConditionalGeneration

from sayseg.stages.video import Picture
from sayseg.third_party.inference import optimise_for_inference
from sayseg.weights.catalogue import HubModel
from sayseg.weights.hub import folder
from sayseg.weights.pretrained import load_network

SIDE = 512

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

    def log_odds(self, picture: Picture, questions: Sequence[str]) -> list[float]:
        prefix = torch.cat([self._embed(_BEFORE_PICTURE), self._embed_picture(picture), self._embed(_AFTER_PICTURE)])
        endings = [self._embed(question + _AFTER_QUESTION) for question in questions]
        lengths = torch.tensor([len(part) for part in (prefix, *endings)])
        positions, visible = _side_by_side(lengths)
        states = self._network.text_model(
            inputs_embeds=torch.cat([prefix, *endings])[None],
            position_ids=positions[None].to(self._device),
            attention_mask=visible[None, None].to(self._device),
            use_cache=False,
        ).last_hidden_state[0]
        last_tokens = lengths.cumsum(0)[1:] - 1
        return (states[last_tokens].float() * self._yes_minus_no).sum(1).tolist()

    def _tokens(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def _embed(self, text: str) -> Tensor:
        return self._network.text_model.embed_tokens(torch.tensor(self._tokens(text), device=self._device))

    def _embed_picture(self, picture: Picture) -> Tensor:
        method = cv2.INTER_AREA if min(picture.shape[:2]) > SIDE else cv2.INTER_CUBIC
        square = torch.from_numpy(cv2.resize(picture, (SIDE, SIDE), interpolation=method)).to(self._device)
        patches = self._network.vision_model(square.permute(2, 0, 1)[None] / 127.5 - 1).last_hidden_state
        return self._network.connector(patches)[0]


def _side_by_side(lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Return positions and an attention mask with which every later part continues the first, and sees no other."""
    part = torch.arange(len(lengths)).repeat_interleave(lengths)
    is_prefix = part == 0
    positions = torch.cat([torch.arange(int(length)) for length in lengths]) + ~is_prefix * lengths[0]
    return positions, ((part[:, None] == part) | is_prefix).tril()
