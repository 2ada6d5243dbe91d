"""Referring with no trained referrer: follow the candidates through the video, then choose among them."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Literal

from pydantic import Field, field_validator

from sayseg.errors import InputError
from sayseg.stages.checkpoint import Weights
from sayseg.stages.query import Query
from sayseg.stages.refer.step import Refer
from sayseg.stages.refer.verify.choice import DEFAULT_VERIFIER, VerifierSetting
from sayseg.stages.refer.wording import description
from sayseg.stages.refer.zeroshot import parsing
from sayseg.stages.step import StepContext, attempt
from sayseg.stages.track import Track
from sayseg.weights.catalogue import DETR, MINILM, SAM2, SIGLIP, SIGLIP2, HubModel


class ZeroShot(Refer, frozen=True):
    refer: Literal["zeroshot"]
    segmenter: str = "sam2.1-tiny"
    verifier: VerifierSetting = Field(DEFAULT_VERIFIER, validate_default=True)
    every: int = Field(16, ge=1)
    """At least one frame in this many is examined,"""
    at_least: int = Field(4, ge=1)
    """and no fewer than this."""
    proposals: int = Field(100, ge=1, le=100)
    """The most detections that are kept on a frame."""
    word_rules: bool = True
    """Whether the sentence is parsed. If not, it is taken whole as a caption for one object."""
    any_object: bool = True
    """Whether objects that DETR does not know are looked for, when none that it found fits well."""
    absence: bool = True
    """Whether the answer may be that the object is not there."""
    alternatives: int = Field(5, ge=1)
    """How many of a recogniser's guesses are weighed against the picture."""

    version: ClassVar[int] = 9
    text_encoder: ClassVar[str] = "siglip"
    uses_keyframes: ClassVar[bool] = True

    @field_validator("segmenter")
    @classmethod
    def _is_segmenter(cls, name: str) -> str:
        if name not in SAM2:
            raise ValueError(f"{name!r} is none of {', '.join(SAM2)}")
        return name

    @property
    def siglip(self) -> HubModel:
        """Bridges give their embeddings in the first SigLIP's space."""
        return SIGLIP if self.bridge else SIGLIP2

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

    def may_be_absent(self, query: Query) -> bool:
        return self.absence and query.keyframe is None and not query.is_present
