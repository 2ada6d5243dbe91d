"""The network that tags words: a frozen MiniLM with low-rank adapters (LoRA), and a small head."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional
from transformers import BertModel

from sayseg.errors import QueryTooLong
from sayseg.stages.refer.zeroshot.parsing.tags import FIELDS
from sayseg.weights.catalogue import MINILM
from sayseg.weights.hub import folder
from sayseg.weights.pretrained import load_network

_MOST_TOKENS = 128
_RANK, _HEAD_WIDTH = 32, 256


class _Adapted(nn.Module):
    """A frozen linear layer plus a trained one of low rank, which starts at zero."""

    def __init__(self, frozen: nn.Linear) -> None:
        super().__init__()
        self.frozen = frozen
        self.down = nn.Linear(frozen.in_features, _RANK, bias=False)
        self.up = nn.Linear(_RANK, frozen.out_features, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, states: Tensor) -> Tensor:
        return self.frozen(states) + self.up(self.down(states))


class Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokenizer = Tokenizer.from_file(str(folder(MINILM) / "tokenizer.json"))
        self.tokenizer.no_truncation()
        self.tokenizer.enable_padding()
        self.encoder = load_network(BertModel, MINILM)
        for parent in [*self.encoder.encoder.modules()]:
            for name, child in [*parent.named_children()]:
                if isinstance(child, nn.Linear):
                    setattr(parent, name, _Adapted(child))
        self.neighbours = nn.Conv1d(self.encoder.config.hidden_size, _HEAD_WIDTH, 3, padding=1)
        self.classifier = nn.Linear(_HEAD_WIDTH, sum(map(len, FIELDS)))

    def forward(self, sentences: Sequence[Sequence[str]]) -> tuple[Tensor, ...]:
        """Return the logits for each field of a tag, as (sentences, words, classes)."""
        encoded = self.tokenizer.encode_batch(sentences, is_pretokenized=True)
        if len(encoded[0]) > _MOST_TOKENS:
            raise QueryTooLong(
                f"the query is {len(encoded[0])} tokens long and the parser reads {_MOST_TOKENS}: shorten it"
            )
        device = self.classifier.weight.device
        tokens = torch.tensor([each.ids for each in encoded], device=device)
        unpadded = torch.tensor([each.attention_mask for each in encoded], device=device)
        states = self.encoder(tokens, attention_mask=unpadded).last_hidden_state

        # A word's state is the mean of its tokens' states.
        word_of_token = torch.tensor([[-1 if n is None else n for n in each.word_ids] for each in encoded])
        belongs = word_of_token[:, None] == torch.arange(max(map(len, sentences)))[:, None]
        words = functional.normalize(belongs.to(states), p=1, dim=-1) @ states
        features = functional.gelu(self.neighbours(words.mT).mT)
        return self.classifier(features.contiguous()).split([len(field) for field in FIELDS], dim=-1)

    def predict(self, sentences: Sequence[Sequence[str]]) -> list[list[list[int]]]:
        """Return the likeliest class of each field, for each word of each sentence."""
        classes = torch.stack([logits.argmax(-1) for logits in self(sentences)], dim=-1).tolist()
        return [padded[: len(sentence)] for padded, sentence in zip(classes, sentences, strict=True)]

    def trained_parameters(self) -> dict[str, Tensor]:
        return {name: parameter for name, parameter in self.named_parameters() if parameter.requires_grad}

    def save(self, file: Path) -> None:
        save_file({name: value.detach().half().cpu() for name, value in self.trained_parameters().items()}, file)


def load_tagger(file: Path, device: str) -> Tagger:
    tagger, saved = Tagger(), load_file(file)
    tagger.load_state_dict({name: saved[name] for name in tagger.trained_parameters()}, strict=False)
    return tagger.to(device).eval()
