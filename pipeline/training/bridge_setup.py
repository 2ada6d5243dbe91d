"""From what a user names to a bridge's training: its sentences, and the frozen referrer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from sayseg.errors import UsageError
from sayseg.pipeline.cache import DiskCache
from sayseg.pipeline.inputs.datasets.dataset import Dataset
from sayseg.pipeline.inputs.queries import with_recordings
from sayseg.pipeline.training.bridge import BridgeTask, Match, Modules
from sayseg.pipeline.training.expressions import batched, fitted_to, of_videos
from sayseg.pipeline.training.recordings import Line, Studio
from sayseg.pipeline.training.sentences import generate
from sayseg.stages.checkpoint import Checkpoint
from sayseg.stages.listen.listener import LISTENERS
from sayseg.stages.listen.noise import noise_files
from sayseg.stages.listen.text_encoder import TextEncoder
from sayseg.stages.refer.referformer.predictor import load_predictor
from sayseg.stages.refer.referformer.roberta import pretrained_roberta
from sayseg.stages.refer.zeroshot.phrases import phrase_embedder, siglip_text_encoder
from sayseg.stages.runtime import Runtime
from sayseg.third_party.referformer.loss import Balance, losses, weighted

_BALANCE = Balance(focal=5, dice=2)  # STBridge's: the reverse of ReferFormer's own


@dataclass(frozen=True)
class BridgeSetup:
    refer: str
    noise: Path
    cache: Path
    modules: Modules
    voices: Sequence[str]
    sentences: int | Path
    """How many to generate, or a file with one on each line."""
    dataset: Dataset | None = None
    speech_dir: Path | None = None
    takes: int = 1
    snr: tuple[float, float] = (0, 40)
    short_side: int | None = None
    frames: int = 5

    def task(self, runtime: Runtime) -> BridgeTask:
        if self.modules.ear not in LISTENERS:
            raise UsageError(f"--ear {self.modules.ear} is none of {', '.join(LISTENERS)}")
        cache = DiskCache(self.cache)
        studio, lines = Studio(self.voices, noise_files(self.noise), self.snr, cache), self._lines()
        with torch.random.fork_rng([]):
            space, match = self._referrer(cache, runtime)
        return BridgeTask(lines, self.takes, studio, space, match, self.modules, runtime)

    def _lines(self) -> list[Line]:
        if self.dataset:
            jobs = self.dataset.jobs()
            spoken = with_recordings(jobs, self.speech_dir) if self.speech_dir else jobs
            pairs = zip(*([query for job in each for query in job.queries] for each in (jobs, spoken)), strict=True)
            lines = [Line(typed.text or "", Path(said.recording) if said.recording else None) for typed, said in pairs]
        elif isinstance(self.sentences, int):
            lines = [*map(Line, generate(self.sentences, 0))]
        else:
            try:
                texts = self.sentences.read_text(encoding="utf-8-sig").splitlines()
            except UnicodeError as error:
                raise UsageError(f"{self.sentences} is not UTF-8: {error}") from error
            lines = [Line(text.strip()) for text in texts if text.strip()]
        if not lines:
            raise UsageError("there are no sentences to train on")
        if missing := [line.recording for line in lines if line.recording and not line.recording.is_file()]:
            raise UsageError(f"{len(missing)} recordings are missing, such as {missing[0]}")
        return lines

    def _referrer(self, cache: DiskCache, runtime: Runtime) -> tuple[TextEncoder, Match | None]:
        if self.refer == "zeroshot":
            return siglip_text_encoder(phrase_embedder(cache, runtime)), None
        if self.refer == "roberta":
            return runtime.load(pretrained_roberta).space(cache, runtime), None
        checkpoint = Checkpoint.named(self.refer, "refer")
        checkpoint.check()
        predictor = runtime.load(load_predictor, *checkpoint.stamped)
        space = predictor.roberta.space(cache, runtime)
        if not (dataset := self.dataset):
            return space, None
        expressions, side = (
            of_videos(dataset, [*dataset.videos], cache),
            self.short_side or predictor.network.size.short_side,
        )

        def match(line: int, states: Tensor) -> Tensor | None:
            clip = expressions[line].draw(self.frames, runtime.device)
            if not clip or not (clip := fitted_to(clip, side, side)).labels.any():
                return None
            pixels, valid, [truth] = batched([clip])
            with torch.no_grad():
                features = predictor.network.encode_clip(pixels, valid)
            slots, masks = predictor.network.predict_all(features, predictor.roberta.text_of(states))
            terms = weighted(losses(slots.logits, slots.boxes, masks, truth, _BALANCE), _BALANCE)
            return terms.sum() / truth.visible.sum()

        return space, match
