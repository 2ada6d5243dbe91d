"""Referring by ReferFormer."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from sayseg.errors import InputError
from sayseg.stages.checkpoint import Checkpoint, Weights
from sayseg.stages.mask import Mask
from sayseg.stages.query import Query
from sayseg.stages.refer.step import Refer
from sayseg.stages.refer.wording import description
from sayseg.stages.step import StepContext
from sayseg.stages.track import Track
from sayseg.weights.catalogue import ROBERTA_TOKENIZER

if TYPE_CHECKING:
    from sayseg.stages.refer.referformer.roberta import Roberta
    from sayseg.third_party.referformer.text import Text


class ReferFormerRefer(Refer, frozen=True):
    refer: str | Path
    window: int = Field(36, ge=1)
    """A longer video is split into clips of this many frames, each choosing its own object query."""
    short_side: int | None = Field(None, ge=32, le=1440)
    """By default, what the network was trained at."""
    absent_below: float = Field(0.0, ge=0, le=1)
    """A frame whose score is lower is left empty."""
    verbatim: bool = False
    """Whether the text is read as it is, with its capitals and its "please select"."""

    version: ClassVar[int] = 1
    text_encoder: ClassVar[str] = "roberta"

    @property
    def weights(self) -> Sequence[Weights]:
        return [self._checkpoint.weights, ROBERTA_TOKENIZER, self.speech_encoder]

    def check(self) -> None:
        self._checkpoint.check()

    def cache_key(self, context: StepContext, query: Query) -> Any:
        sentence = self.recording_key(context, query) or self._sentence(query.text or "")
        settings = [self.window, self.short_side, self.absent_below, self.verbatim]
        return ["referformer", self.version, context.cache.digest([self._checkpoint.file]), settings, sentence]

    def run(self, context: StepContext, queries: Sequence[Query]) -> Iterator[tuple[Query, Track | InputError]]:
        from sayseg.stages.refer.referformer.predictor import load_predictor

        video, length = context.video, len(context.video.frames)
        predictor = context.runtime.load(load_predictor, *self._checkpoint.stamped)
        texts, notes = {}, {}
        for query in queries:
            try:
                texts[query], heard = self._encode_query(context, query, predictor.roberta)
                notes[query] = {"heard": heard} if heard else {}
            except InputError as error:
                yield query, error
        masks: dict[Query, dict[int, Mask]] = {query: {} for query in texts}
        candidates: dict[Query, list[Any]] = {query: [] for query in texts}
        done, total = 0, length * len(texts)
        pictures = video.read(range(length))
        short_side = self.short_side or predictor.network.size.short_side
        for start in range(0, length if texts else 0, self.window):
            context.progress(done, total)
            frames = range(start, min(start + self.window, length))
            with context.runtime.computing():
                features = predictor.encode_clip((next(pictures) for _ in frames), short_side)
                for query, text in texts.items():
                    clip_masks, clip_candidates = predictor.detect(features, text, video.size)
                    masks[query] |= zip(frames, map(self._if_present, clip_masks), strict=True)
                    candidates[query] += clip_candidates
                    context.progress(done := done + len(frames), total)
                del features  # before the next is made
        for query in texts:
            track = Track(video.size, length, masks[query])
            on_keyframe = {} if track.keyframe is None else {"candidates": candidates[query][track.keyframe]}
            yield query, replace(track, notes=notes[query] | on_keyframe)

    def _encode_query(self, context: StepContext, query: Query, roberta: Roberta) -> tuple[Text, str | None]:
        import torch

        bridged = self.bridged(context, query, partial(roberta.as_text_encoder, context.cache, context.runtime))
        heard = bridged.words if bridged else next(iter(self.hypotheses(context, query)), None)
        with context.runtime.computing():
            if bridged:
                return roberta.from_states(torch.tensor(bridged.states)), heard
            return roberta.encode(self._sentence(heard or query.text or "")), heard

    @property
    def _checkpoint(self) -> Checkpoint:
        return Checkpoint(self.refer, "refer")

    def _sentence(self, text: str) -> str:
        plain = description(text)  # also refuses a query without words
        return text if self.verbatim else plain

    def _if_present(self, mask: Mask) -> Mask:
        return mask if mask.confidence >= self.absent_below else Mask.empty(mask.size, mask.confidence)
