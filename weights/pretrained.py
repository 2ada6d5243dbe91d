"""Loading Hugging Face's models through transformers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers.utils import logging

from sayseg.errors import SaysegError
from sayseg.weights.catalogue import HubModel
from sayseg.weights.hub import folder

# Left out of their releases: wav2vec2's masking vector, and RoBERTa's pooler, which comes after what a bridge gives.
_UNUSED = ("masked_spec_embed", "pooler.dense.weight", "pooler.dense.bias")


def load_network(architecture: Any, model: HubModel | Path, dtype: torch.dtype = torch.float32) -> Any:
    """Return a transformers network in evaluation mode, with every parameter read from the file."""
    path = _folder(model)
    with quiet():
        network, report = architecture.from_pretrained(
            path,
            local_files_only=True,
            use_safetensors=True,
            trust_remote_code=False,
            attn_implementation=None,  # or a model's configuration could name a kernel to download and run
            dtype=dtype,
            output_loading_info=True,
        )
    if missing := sorted(key for key in report["missing_keys"] if not key.endswith(_UNUSED)):
        advice = "" if isinstance(model, Path) else ": delete it and run again"
        raise SaysegError(f"{path} lacks {len(missing)} parameters, such as {missing[0]}{advice}")
    return network.requires_grad_(False)


def load_processor(kind: Any, model: HubModel | Path) -> Any:
    """Return the model's tokenizer, feature extractor or configuration."""
    path = _folder(model)
    with quiet():
        return kind.from_pretrained(path, local_files_only=True, trust_remote_code=False)


def _folder(model: HubModel | Path) -> Path:
    return model if isinstance(model, Path) else folder(model)


@contextmanager
def quiet() -> Iterator[None]:
    """Hold back transformers' remarks on old configurations, which users can do nothing about."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
