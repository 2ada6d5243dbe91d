"""Any image-text model that transformers loads, as a verifier. It reads the logits of the answer's first token."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from jinja2 import TemplateError
from PIL import Image
from safetensors import SafetensorError
from transformers import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING, AutoConfig, AutoModelForImageTextToText, AutoProcessor

from sayseg.errors import InputError, UsageError
from sayseg.stages.refer.verify.verifier import yes_or_no
from sayseg.stages.video import Picture
from sayseg.weights.catalogue import HubModel
from sayseg.weights.pretrained import load_network, load_processor, quiet


class ImageTextModel:
    def __init__(self, model: HubModel | Path, precision: str, device: str) -> None:
        require_image_text_model(model)
        with _as_usage_error(model):
            self._processor = load_processor(AutoProcessor, model)
            if not (hasattr(self._processor, "tokenizer") and self._processor.chat_template):
                raise ValueError("it has no processor with a chat template")
            self._yes, self._no = (_first_tokens(self._processor.tokenizer, word) for word in ("yes", "no"))
            self._network = load_network(AutoModelForImageTextToText, model, getattr(torch, precision)).to(device)
        # SmolVLM and Idefics would enlarge even a small crop to 17 tiles.
        if hasattr(self._processor.image_processor, "do_image_splitting"):
            self._processor.image_processor.do_image_splitting = False

    def log_odds(self, picture: Picture, questions: Sequence[str]) -> list[float]:
        image = Image.fromarray(picture)
        try:
            with quiet():
                odds = [self._ask(image, question) for question in questions]
        except (ValueError, TemplateError) as error:
            raise InputError(f"the verifier cannot take this picture or question: {error}") from error
        if not all(map(math.isfinite, odds)):
            raise InputError("the verifier's logits are not finite")
        return odds

    def _ask(self, image: Image.Image, question: str) -> float:
        content = [{"type": "image", "image": image}, {"type": "text", "text": question}]
        inputs = self._processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            enable_thinking=False,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        )
        # Unlike a forward pass, generate() is called in one way for decoders and for encoder-decoders.
        logits = self._network.generate(
            **inputs.to(self._network.device, self._network.dtype),
            max_new_tokens=1,
            do_sample=False,
            num_beams=1,
            output_logits=True,
            return_dict_in_generate=True,
        ).logits[0][0]
        return float(logits[self._yes].float().logsumexp(0) - logits[self._no].float().logsumexp(0))


def require_image_text_model(model: HubModel | Path) -> None:
    """Raise ``UsageError`` for any other kind of model. Only its configuration is downloaded for this."""
    with _as_usage_error(model):
        config = load_processor(
            AutoConfig, model if isinstance(model, Path) else replace(model, files=("config.json",))
        )
        if type(config) not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
            raise ValueError(f"it is a {config.model_type} model, which does not answer questions about a picture")


def _first_tokens(tokenizer: Any, word: str) -> list[int]:
    """Return the tokens that spell the whole word in one of the usual ways."""
    spellings = [space + case for space in ("", " ") for case in (word, word.title(), word.upper())]
    tokens = {token for spelling in spellings for token in tokenizer.encode(spelling, add_special_tokens=False)}
    if not (whole := [token for token in sorted(tokens) if yes_or_no(tokenizer.decode([token])) is yes_or_no(word)]):
        raise ValueError(f"its vocabulary has no token for {word!r}")
    return whole


@contextmanager
def _as_usage_error(model: HubModel | Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        name = model if isinstance(model, Path) else model.repository
        cause = "it needs code of its own, which is never run" if "trust_remote_code" in str(error) else str(error)
        raise UsageError(f"{name} cannot be a verifier: {' '.join(cause.split())}") from error
