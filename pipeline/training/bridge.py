"""Training STBridge against a frozen referrer."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor

from sayseg.errors import QueryTooLong, UsageError
from sayseg.pipeline.cache import hash_of
from sayseg.pipeline.training.recordings import Line, Studio
from sayseg.pipeline.training.trainer import Task
from sayseg.stages.listen import bridge_file, listener
from sayseg.stages.listen.bridge import guesses_of, load_bridge, require_fit
from sayseg.stages.listen.noise import split
from sayseg.stages.listen.recognition import Recognition
from sayseg.stages.listen.text_encoder import TextEncoder
from sayseg.stages.runtime import Runtime
from sayseg.third_party.stbridge.loss import jittered, pooled_distance, token_distance
from sayseg.third_party.stbridge.network import Bridge, Size
from sayseg.weights.catalogue import WHISPER

Match = Callable[[int, Tensor], Tensor | None]
"""Takes a line's number and a reading of it, as the text encoder's states, and returns the referrer's loss."""

_VALIDATE_EVERY = 10  # lines
_LONGEST = 48  # states that an unguided bridge can give
_SAMPLE = 256  # lines that the text space's centre and spread are taken from


@dataclass(frozen=True)
class Modules:
    ear: str = "wav2vec2"
    adjusts: bool = True
    suppresses: bool = True
    start: Path | None = None
    """A bridge to go on from. It decides the other three."""


class BridgeTask(Task):
    network: Bridge

    def __init__(
        self,
        lines: Sequence[Line],
        takes: int,
        studio: Studio,
        space: TextEncoder,
        match: Match | None,
        modules: Modules,
        runtime: Runtime,
    ) -> None:
        self._lines, self._space, self._match, self._runtime = lines, space, match, runtime
        heard, held_back = split([*studio.noises])
        self._studio, self._other_studio = replace(studio, noises=heard), replace(studio, noises=held_back or heard)
        self._checked = range(_VALIDATE_EVERY - 1, len(lines), _VALIDATE_EVERY)
        self._takes = [(n, take) for take in range(takes) for n in range(len(lines)) if n not in self._checked]
        self.examples = len(self._takes)
        self._ear = bridge_file.about(modules.start).ear if modules.start else modules.ear
        self._classes = sorted({file.parent.name for file in studio.noises})
        self.network = self._resumed(modules.start) if modules.start else self._fresh(modules)
        data = [[line.text, str(line.recording)] for line in lines], studio.cache.digest(studio.noises), studio.snr
        self.identity = hash_of([data, takes, studio.voices, self._about.model_dump(), bool(match), str(modules.start)])

    def losses(self, examples: Sequence[int], progress: float) -> dict[str, Tensor]:
        [example] = examples
        return self._losses(*self._takes[example], self._studio, self._match)

    def validate(self) -> dict[str, float]:
        """On lines and noises that are never trained on."""
        values = defaultdict(list)
        for line in self._checked:
            torch.manual_seed(line)
            for name, loss in self._losses(line, 0, self._other_studio, None).items():
                values[name].append(float(loss))
        return {name: fmean(each) for name, each in values.items()}

    def save(self, file: Path) -> None:
        file.write_bytes(save(self.network.state_dict(), {bridge_file.KEY: self._about.model_dump_json()}))

    def _losses(self, line: int, take: int, studio: Studio, match: Match | None) -> dict[str, Tensor]:
        network, device = self.network, self._runtime.device
        try:
            with torch.random.fork_rng([]):  # loading a model draws numbers, and only one example has to do that
                hearing, noise = self._hear(line, take, studio)
                truth = network.standardised(torch.tensor(self._space.encode(self._lines[line].text), device=device))
                guesses = guesses_of(hearing, self._space, network) if hearing else []
        except QueryTooLong:  # as when the recogniser falls into a loop
            return {}
        if not hearing:
            return {}
        reading = network(torch.tensor(hearing.features, device=device), guesses, min(len(truth), network.size.longest))
        if guesses:
            right = int(torch.stack([token_distance(guess.states, truth) for guess in guesses]).argmin())
        else:
            right = len(reading.states) - 1
        spoken = network.suppressed(reading.states)
        losses = {
            "alignment": pooled_distance(spoken, truth),
            "choice": -reading.choice.log_softmax(0)[right],
            "noise": -reading.noise.log_softmax(0)[self._classes.index(noise)],
        }
        if not self._space.pooled:
            losses["tokens"] = token_distance(spoken, truth)
        if network.size.suppresses:
            typed = network.suppressed(jittered(truth))
            losses["restoring"] = token_distance(typed, truth)
            # Never on the speech: its gradient would drown the token loss, and the reader would learn no words.
            if match and (matching := match(line, network.restored(typed))) is not None:
                losses["matching"] = matching
        return losses

    def _hear(self, line: int, take: int, studio: Studio) -> tuple[Recognition | None, str]:
        file, noise = studio.take(self._lines[line], take)
        return listener.hearing(self._ear, file, studio.cache, self._runtime), noise

    def _fresh(self, modules: Modules) -> Bridge:
        with torch.random.fork_rng([]):
            hearings = (self._hear(line, take, self._studio)[0] for line, take in self._takes)
            if not (hearing := next(filter(None, hearings), None)):
                raise UsageError("no speech was found in any recording")
            states = torch.tensor(np.concatenate([self._space.encode(line.text) for line in self._lines[:_SAMPLE]]))
        widths, longest = (hearing.features.shape[1], states.shape[1]), 1 if self._space.pooled else _LONGEST
        network = Bridge(
            Size(*widths, len(self._classes), longest, self._ear in WHISPER, modules.adjusts, modules.suppresses)
        )
        network.centre = states.mean(0)
        network.spread = (states - network.centre).square().mean().sqrt().clamp(min=1e-3)
        return network.to(self._runtime.device)

    def _resumed(self, file: Path) -> Bridge:
        require_fit(file, self._space)
        network = load_bridge(file, 0, self._runtime.device)
        if bridge_file.about(file).noise_classes != self._classes:
            network.size = replace(network.size, noise_classes=len(self._classes))
            network.noise_head = torch.nn.Linear(network.size.width, len(self._classes)).to(self._runtime.device)
        return network.requires_grad_(True)

    @property
    def _about(self) -> bridge_file.About:
        size = asdict(self.network.size)
        return bridge_file.About(
            ear=self._ear, text_encoder=self._space.identity, noise_classes=self._classes, size=size
        )
