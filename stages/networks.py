"""From a checkpoint file to its network. The architecture is read from the keys, and every key must fit it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from sayseg.errors import UsageError
from sayseg.third_party.aot import released as aot
from sayseg.third_party.aot.network import Aot
from sayseg.third_party.inference import streamline
from sayseg.third_party.referformer import released as referformer
from sayseg.third_party.referformer.network import ReferFormer
from sayseg.third_party.referformer.text import roberta
from sayseg.third_party.states import filled, fitted
from sayseg.weights.reading import read_state


def architecture(file: Path) -> str:
    """Name the network that the file holds, or raise ``UsageError`` with why it would not load."""
    state = read_state(file)
    with _refusing(file):
        if aot.SIGNATURE in state:
            shape, state = aot.convert(state)
            fitted(partial(Aot, shape), state)
            return f"{'DeAOT' if shape.gated else 'AOT'} {shape.backbone} x{shape.layers}"
        if referformer.SIGNATURE in state and any(key.startswith("pixel_decoder.") for key in state):
            size, state, text = referformer.convert(state)
            fitted(partial(ReferFormer, size), state)
            fitted(roberta, text)
            return f"ReferFormer {size.backbone}"
        raise ValueError(f"it is neither ReferFormer nor AOT: its keys are like {next(iter(state), 'nothing')}")


def load_referformer(file: Path, _stamp: int, device: str) -> tuple[ReferFormer, Any]:
    """Return the network and its RoBERTa."""
    with _refusing(file):
        size, state, text = referformer.convert(read_state(file))
        network = filled(fitted(partial(ReferFormer, size), state), state, device)
        streamline(network)
        return network, filled(fitted(roberta, text), text, device)


def load_aot(file: Path, _stamp: int, device: str) -> Aot:
    with _refusing(file):
        size, state = aot.convert(read_state(file))
        network = filled(fitted(partial(Aot, size), state), state, device)
        streamline(network)
        return network


@contextmanager
def _refusing(file: Path) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise UsageError(f"{file} cannot be loaded: it lacks {error.args[0]}") from error
    except ValueError as error:
        raise UsageError(f"{file} cannot be loaded: {error}") from error
