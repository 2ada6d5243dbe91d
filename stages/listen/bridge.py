"""Speech straight to a text encoder's states, by STBridge."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file

from sayseg.errors import UsageError
from sayseg.stages.arrays import Floats
from sayseg.stages.listen import listener
from sayseg.stages.listen.bridge_file import about
from sayseg.stages.listen.recognition import Recognition
from sayseg.stages.listen.text_encoder import TextEncoder
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Cache
from sayseg.third_party.states import build_matching, load_weights
from sayseg.third_party.stbridge.network import Bridge, Guess, Size


@dataclass(frozen=True)
class BridgedQuery:
    states: Floats
    """(L, C), as the text encoder would give them."""
    words: str | None
    """The guess that the bridge trusts most, if it reads any."""


def load_bridge(file: Path, _stamp: int, device: str) -> Bridge:
    state = load_file(file)
    try:
        return load_weights(build_matching(partial(Bridge, Size(**about(file).size)), state), state, device)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{file} cannot be loaded: {error}") from error


def require_fit(file: Path, space: TextEncoder) -> None:
    if (own := about(file).text_encoder) != space.identity:
        raise UsageError(
            f"{file} was trained for the text encoder {own}, and this referrer has {space.identity}. Listen with a "
            "recogniser, or train a bridge for it with 'sayseg train bridge'"
        )


def guesses_of(hearing: Recognition, space: TextEncoder, network: Bridge) -> list[Guess]:
    if not network.size.guided:
        return []
    states = (torch.tensor(space.encode(words), device=network.centre.device) for words in hearing.guesses)
    return [Guess(network.standardised(x), odds) for x, odds in zip(states, hearing.guesses.values(), strict=True)]


def understand(file: Path, recording: Path, space: TextEncoder, cache: Cache, runtime: Runtime) -> BridgedQuery:
    require_fit(file, space)
    hearing = listener.require_speech(about(file).ear, recording, cache, runtime)
    network = runtime.load(load_bridge, file.absolute(), file.stat().st_ctime_ns)
    guesses = guesses_of(hearing, space, network)
    with torch.no_grad():  # always in float32: it is tiny, and its corrections are small
        reading = network(torch.tensor(hearing.features, device=runtime.device), guesses)
        states = network.restored(network.suppressed(reading.states)).cpu().numpy()
    return BridgedQuery(states, [*hearing.guesses][int(reading.choice.argmax())] if guesses else None)
