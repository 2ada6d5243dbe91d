"""Training STBridge against a frozen referrer."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor

from sayseg.errors import QueryTooLong, UsageError
from sayseg.pipeline.cache import hash_of
from sayseg.pipeline.training.recordings import AugmentedSpeech, NoisyRecording
from sayseg.pipeline.training.trainer import Task
from sayseg.stages.listen import bridge_file, listener
from sayseg.stages.listen.bridge import hypotheses_of, load_bridge, require_fit
from sayseg.stages.listen.noise import split
from sayseg.stages.listen.recognition import Recognition
from sayseg.stages.listen.recording import Recording
from sayseg.stages.listen.text_encoder import TextEncoder
from sayseg.stages.runtime import Runtime
from sayseg.third_party.stbridge.loss import jittered, pooled_distance, token_distance
from sayseg.third_party.stbridge.network import Bridge, Size
from sayseg.weights.catalogue import WHISPER

type MatchingLoss = Callable[[int, Tensor], Tensor | None]
"""Takes an utterance's number and text encoder states for it, and returns the frozen referrer's loss."""

_HOLD_OUT_EVERY = 10  # utterances
_LONGEST = 48  # states that an unguided bridge can give
_SAMPLE = 256  # utterances that the text states' mean and standard deviation are taken from


@dataclass(frozen=True)
class Architecture:
    speech_encoder: str = "wav2vec2"
    adjusts: bool = True
    suppresses: bool = True
    start: Path | None = None  # a bridge to go on from, which decides the other three


class BridgeTask(Task[NoisyRecording]):
    network: Bridge

    def __init__(
        self,
        speech: AugmentedSpeech,
        text_encoder: TextEncoder,
        matching_loss: MatchingLoss | None,
        architecture: Architecture,
        runtime: Runtime,
    ) -> None:
        super().__init__()
        self._texts, self._cache = [utterance.text for utterance in speech.utterances], speech.cache
        self._text_encoder, self._matching_loss, self._runtime = text_encoder, matching_loss, runtime
        training_noises, validation_noises = split([*speech.noises])
        self._validation_speech = replace(speech, noises=validation_noises or training_noises)
        self._validation = range(_HOLD_OUT_EVERY - 1, len(speech.utterances), _HOLD_OUT_EVERY)
        trained = [number for number in range(len(speech.utterances)) if number not in self._validation]
        self.examples = len(trained) * speech.variants
        self.load = partial(_example, replace(speech, noises=training_noises), trained)
        start = architecture.start
        self._speech_encoder = bridge_file.about(start).speech_encoder if start else architecture.speech_encoder
        self._classes = sorted({file.parent.name for file in speech.noises})
        self.network = self._resumed(start) if start else self._fresh(architecture)
        utterances = [[utterance.text, str(utterance.recording)] for utterance in speech.utterances]
        data = [utterances, speech.variants, speech.voices, speech.cache.digest(speech.noises), speech.snr]
        self.identity = hash_of([data, self._about.model_dump(), bool(matching_loss), str(start)])

    def losses(self, examples: Sequence[NoisyRecording], progress: float) -> dict[str, Tensor]:
        [recording] = examples
        return self._losses(recording, self._matching_loss)

    def validate(self) -> dict[str, list[float]]:
        """On utterances and noises that are never trained on."""
        values = defaultdict(list)
        for number in self._validation:
            torch.manual_seed(number)
            for name, loss in self._losses(self._validation_speech.recording(number, 0), None).items():
                values[name].append(float(loss))
        return values

    def save(self, file: Path) -> None:
        file.write_bytes(save(self.network.state_dict(), {bridge_file.KEY: self._about.model_dump_json()}))

    def _losses(self, recording: NoisyRecording, matching_loss: MatchingLoss | None) -> dict[str, Tensor]:
        network, device = self.network, self._runtime.device
        try:
            with torch.random.fork_rng([]):  # loading a model draws numbers, and only one example has to do that
                if not (recognition := self._recognise(recording)):
                    return {}
                states = self._text_encoder.encode(self._texts[recording.utterance])
                hypotheses = hypotheses_of(recognition, self._text_encoder, network)
        except QueryTooLong:  # as when the recogniser falls into a loop
            return {}
        truth = network.standardised(torch.tensor(states, device=device))
        features = torch.tensor(recognition.features, device=device)
        output = network(features, hypotheses, length=min(len(truth), network.size.longest))
        distances = [token_distance(hypothesis.states, truth) for hypothesis in hypotheses]
        right = int(torch.stack(distances).argmin()) if hypotheses else len(output.states) - 1
        spoken = network.suppressed(output.states)
        losses = {
            "alignment": pooled_distance(spoken, truth),
            "choice": -output.choice.log_softmax(0)[right],
            "noise": -output.noise.log_softmax(0)[self._classes.index(recording.noise_class)],
        }
        if not self._text_encoder.pooled:
            losses["tokens"] = token_distance(spoken, truth)
        if network.size.suppresses:
            typed = network.suppressed(jittered(truth))
            losses["restoring"] = token_distance(typed, truth)
            # Never on the speech: its gradient would drown the token loss, and the decoder would learn no words.
            if matching_loss and (matching := matching_loss(recording.utterance, network.restored(typed))) is not None:
                losses["matching"] = matching
        return losses

    def _recognise(self, recording: NoisyRecording) -> Recognition | None:
        return listener.recognise(self._speech_encoder, Recording(recording.file), self._cache, self._runtime)

    def _fresh(self, architecture: Architecture) -> Bridge:
        with torch.random.fork_rng([]):
            recordings = filter(None, (self.load(number, "cpu") for number in range(self.examples)))
            if not (recognition := next(filter(None, map(self._recognise, recordings)), None)):
                raise UsageError("no speech was found in any recording")
            states = torch.tensor(np.concatenate([*map(self._text_encoder.encode, self._texts[:_SAMPLE])]))
        size = Size(
            speech_width=recognition.features.shape[1],
            text_width=states.shape[1],
            noise_classes=len(self._classes),
            longest=1 if self._text_encoder.pooled else _LONGEST,
            guided=self._speech_encoder in WHISPER,
        )
        network = Bridge(replace(size, adjusts=architecture.adjusts, suppresses=architecture.suppresses))
        network.centre = states.mean(0)
        network.spread = (states - network.centre).square().mean().sqrt().clamp(min=1e-3)
        return network.to(self._runtime.device)

    def _resumed(self, file: Path) -> Bridge:
        require_fit(file, self._text_encoder)
        network = load_bridge(file, 0, self._runtime.device)
        if bridge_file.about(file).noise_classes != self._classes:
            network.size = replace(network.size, noise_classes=len(self._classes))
            network.noise_head = torch.nn.Linear(network.size.width, len(self._classes)).to(self._runtime.device)
        return network.requires_grad_(True)

    @property
    def _about(self) -> bridge_file.About:
        size, encoder = asdict(self.network.size), self._text_encoder.identity
        return bridge_file.About(ear=self._speech_encoder, text_encoder=encoder, noise_classes=self._classes, size=size)


def _example(speech: AugmentedSpeech, utterances: Sequence[int], number: int, _device: str) -> NoisyRecording:
    variant, place = divmod(number, len(utterances))
    return speech.recording(utterances[place], variant)
