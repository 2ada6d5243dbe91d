"""Referring with no trained referrer: follow the candidates through the video, then choose among them."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from sayseg.errors import InputError
from sayseg.stages.checkpoint import Weights
from sayseg.stages.query import Query
from sayseg.stages.refer.wording import description
from sayseg.stages.refer.zeroshot import parsing
from sayseg.stages.refer.zeroshot.settings import ZeroShotSettings
from sayseg.stages.step import StepContext, attempt
from sayseg.stages.track import Track
from sayseg.weights.catalogue import DETR, MINILM, SAM2


class ZeroShot(ZeroShotSettings, frozen=True):
    version: ClassVar[int] = 9
    text_encoder: ClassVar[str] = "siglip"
    uses_keyframes: ClassVar[bool] = True

    @property
    def weights(self) -> Sequence[Weights]:
        return [DETR, SAM2[self.segmenter], self.siglip, MINILM, *self.verifier.weights, self.speech_encoder]

    def check(self) -> None:
        self.verifier.check()

    def cache_key(self, context: StepContext, query: Query) -> Any:
        said = self.recording_key(context, query) or description(query.text or "")
        models = [*map(str, (DETR, SAM2[self.segmenter], self.siglip)), parsing.identity()]
        settings = [self.proposals, self.word_rules, self.alternatives, self.any_object, self.may_be_absent(query)]
        frames = [self.every, self.at_least, query.keyframe_in(context.video), context.video.times]
        return ["zeroshot", self.version, models, self.verifier.identity(context.cache), frames, settings, said]

    def run(self, context: StepContext, queries: Sequence[Query]) -> Iterator[tuple[Query, Track | InputError]]:
        from sayseg.stages.refer.zeroshot.referrer import Referrer  # SciPy would slow down cached runs

        referrer = Referrer(self, context)
        for query in queries:
            yield query, attempt(lambda _, query: referrer.refer(query), context, query)
