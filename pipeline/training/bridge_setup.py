"""From what a user names to a bridge's training: its sentences, and the frozen referrer."""

from pathlib import Path

import torch
from torch import Tensor

from sayseg.errors import UsageError
from sayseg.pipeline.cache import DiskCache
from sayseg.pipeline.inputs.datasets.dataset import Dataset
from sayseg.pipeline.inputs.queries import with_recordings
from sayseg.pipeline.training.bridge import MatchingLoss
from sayseg.pipeline.training.expressions import collate, fitted_to, of_videos
from sayseg.pipeline.training.recordings import Utterance
from sayseg.pipeline.training.sentences import generate
from sayseg.stages.checkpoint import Checkpoint
from sayseg.stages.listen.text_encoder import TextEncoder
from sayseg.stages.refer.referformer.predictor import load_predictor
from sayseg.stages.refer.referformer.roberta import pretrained_roberta
from sayseg.stages.refer.zeroshot.phrases import phrase_embedder, siglip_text_encoder
from sayseg.stages.runtime import Runtime
from sayseg.third_party.referformer.loss import LossWeights, losses, weighted

_LOSS_WEIGHTS = LossWeights(focal=5, dice=2)  # STBridge's: the reverse of ReferFormer's own


def load_utterances(source: Dataset | str, speech_dir: Path | None) -> list[Utterance]:
    """Take a data set, a number of sentences to generate, or the name of a file with one on each line."""
    if isinstance(source, Dataset):
        jobs = source.jobs()
        spoken = with_recordings(jobs, speech_dir) if speech_dir else jobs
        texts = [query.text or "" for job in jobs for query in job.queries]
        files = [Path(query.recording) if query.recording else None for job in spoken for query in job.queries]
        if missing := [file for file in files if file and not file.is_file()]:
            raise UsageError(f"{len(missing)} recordings are missing, such as {missing[0]}")
        utterances = [*map(Utterance, texts, files, strict=True)]
    elif source.isdecimal():
        utterances = [*map(Utterance, generate(int(source), seed=0))]
    else:
        try:
            lines = Path(source).read_text(encoding="utf-8-sig").splitlines()
        except UnicodeError as error:
            raise UsageError(f"{source} is not UTF-8: {error}") from error
        utterances = [Utterance(line.strip()) for line in lines if line.strip()]
    if not utterances:
        raise UsageError("there are no sentences to train on")
    return utterances


@torch.random.fork_rng([])
def frozen_referrer(
    refer: str, dataset: Dataset | None, cache: DiskCache, runtime: Runtime, *, frames: int, short_side: int | None
) -> tuple[TextEncoder, MatchingLoss | None]:
    if refer == "zeroshot":
        return siglip_text_encoder(phrase_embedder(cache, runtime)), None
    if refer == "roberta":
        return runtime.load(pretrained_roberta).as_text_encoder(cache, runtime), None
    checkpoint = Checkpoint.named(refer, "refer")
    checkpoint.check()
    predictor = runtime.load(load_predictor, *checkpoint.stamped)
    expressions = of_videos(dataset, [*dataset.videos], cache) if dataset else []
    side = short_side or predictor.network.size.short_side

    def matching_loss(utterance: int, states: Tensor) -> Tensor | None:
        clip = expressions[utterance].sample_clip(frames, runtime.device)
        if not clip or not (clip := fitted_to(clip, side, side)).labels.any():
            return None
        pixels, valid, [truth] = collate([clip])
        with torch.no_grad():
            features = predictor.network.encode_clip(pixels, valid)
        slots, masks = predictor.network.predict_all(features, predictor.roberta.from_states(states))
        terms = weighted(losses(slots.logits, slots.boxes, masks, truth, _LOSS_WEIGHTS), _LOSS_WEIGHTS)
        return terms.sum() / truth.visible.sum()

    return predictor.roberta.as_text_encoder(cache, runtime), matching_loss if dataset else None
