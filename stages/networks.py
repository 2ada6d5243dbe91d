"""Loading and saving ReferFormer and AOT checkpoints. Every key must fit the architecture.

For the authors' files, the architecture is inferred from the keys. Ours record it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from sayseg.errors import UsageError
from sayseg.third_party.aot import released as aot
from sayseg.third_party.aot.network import Aot
from sayseg.third_party.aot.network import Size as AotSize
from sayseg.third_party.inference import optimise_for_inference
from sayseg.third_party.referformer import released as referformer
from sayseg.third_party.referformer.layers import Size
from sayseg.third_party.referformer.network import ReferFormer
from sayseg.third_party.referformer.text import roberta
from sayseg.third_party.states import build_matching, count_layers, load_weights
from sayseg.weights.reading import METADATA_KEY, read_checkpoint

type State = dict[str, Tensor]

FORMAT = 1
_TEXT_PREFIX = "text_encoder."


def architecture(file: Path) -> str:
    """Name the network that the file holds, or raise ``UsageError`` with why it would not load."""
    with _as_usage_error(file):
        size, state, text = _read(file)
        if isinstance(size, AotSize):
            build_matching(partial(Aot, size), state)
            return f"{'DeAOT' if size.gated else 'AOT'} {size.backbone} x{size.layers}"
        build_matching(partial(ReferFormer, size), state)
        _text_encoder(size, text)
        return f"ReferFormer {size.backbone}"


def trainable_referformer(file: Path, device: str = "cpu") -> tuple[ReferFormer, Any]:
    """Return the network and its RoBERTa."""
    with _as_usage_error(file):
        size, state, text = _read(file)
        network = load_weights(build_matching(partial(ReferFormer, size), state), state, device)
        return network, load_weights(_text_encoder(size, text), text, device)


def trainable_aot(file: Path, device: str = "cpu") -> Aot:
    with _as_usage_error(file):
        size, state, _ = _read(file)
        return load_weights(build_matching(partial(Aot, size), state), state, device)


def load_aot(file: Path, _stamp: int, device: str) -> Aot:
    optimise_for_inference(network := trainable_aot(file, device))
    return network


def save_network(file: Path, network: ReferFormer | Aot, text: Any = None) -> None:
    state = network.state_dict() | (text.state_dict(prefix=_TEXT_PREFIX) if text else {})
    metadata = {"format": FORMAT, "network": type(network).__name__, "size": asdict(network.size)}
    torch.save({METADATA_KEY: metadata, "model": {key: tensor.cpu() for key, tensor in state.items()}}, file)


def _read(file: Path) -> tuple[Any, State, State]:
    """Return the network's size, its state, and that of its text encoder if it has one."""
    state, metadata = read_checkpoint(file)
    if metadata:
        if metadata["format"] != FORMAT:
            raise ValueError("it was written by a later sayseg")
        text = {key.removeprefix(_TEXT_PREFIX): state.pop(key) for key in [*state] if key.startswith(_TEXT_PREFIX)}
        return {"Aot": AotSize, "ReferFormer": Size}[metadata["network"]](**metadata["size"]), state, text
    if aot.SIGNATURE in state:
        return *aot.convert(state), {}
    if referformer.SIGNATURE in state and any(key.startswith("pixel_decoder.") for key in state):
        return referformer.convert(state)
    raise ValueError(f"it is neither ReferFormer nor AOT: its keys are like {next(iter(state), 'nothing')}")


def _text_encoder(size: Size, state: State) -> Any:
    return build_matching(partial(roberta, size.text_width, count_layers(state, "encoder.layer.")), state)


@contextmanager
def _as_usage_error(file: Path) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise UsageError(f"{file} cannot be loaded: it lacks {error.args[0]}") from error
    except ValueError as error:
        raise UsageError(f"{file} cannot be loaded: {error}") from error
