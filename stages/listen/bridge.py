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
from sayseg.stages.listen.recording import Recording
from sayseg.stages.listen.text_encoder import TextEncoder
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Cache
from sayseg.third_party.states import build_matching, load_weights
from sayseg.third_party.stbridge.network import Bridge, Hypothesis, Size


@dataclass(frozen=True)
class BridgedQuery:
    states: Floats
    """(L, C), as the text encoder would give them."""
    words: str | None
    """The hypothesis that the bridge scores highest, if it reads any."""


def load_bridge(file: Path, _stamp: int, device: str) -> Bridge:
    state = load_file(file)
    try:
        return load_weights(build_matching(partial(Bridge, Size(**about(file).size)), state), state, device)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{file} cannot be loaded: {error}") from error


def require_fit(file: Path, encoder: TextEncoder) -> None:
    if (own := about(file).text_encoder) != encoder.identity:
        raise UsageError(
            f"{file} was trained for the text encoder {own}, and this referrer has {encoder.identity}. Listen with a "
            "recogniser, or train a bridge for it with 'sayseg train bridge'"
        )


def hypotheses_of(recognition: Recognition, encoder: TextEncoder, network: Bridge) -> list[Hypothesis]:
    texts = recognition.hypotheses if network.size.guided else {}
    states = {text: torch.tensor(encoder.encode(text), device=network.centre.device) for text in texts}
    return [Hypothesis(network.standardised(states[text]), score) for text, score in texts.items()]


def understand(file: Path, recording: Recording, encoder: TextEncoder, cache: Cache, runtime: Runtime) -> BridgedQuery:
    require_fit(file, encoder)
    recognition = listener.require_speech(about(file).speech_encoder, recording, cache, runtime)
    network = runtime.load(load_bridge, file.absolute(), file.stat().st_ctime_ns)
    hypotheses = hypotheses_of(recognition, encoder, network)
    with torch.no_grad():  # always in float32: it is tiny, and its corrections are small
        output = network(torch.tensor(recognition.features, device=runtime.device), hypotheses)
        states = network.restored(network.suppressed(output.states)).cpu().numpy()
    return BridgedQuery(states, [*recognition.hypotheses][int(output.choice.argmax())] if hypotheses else None)
