"""The zero-shot referrer's settings, as a recipe spells them."""

from typing import Literal

from pydantic import Field, field_validator

from sayseg.stages.query import Query
from sayseg.stages.refer.step import Refer
from sayseg.stages.refer.verify.choice import DEFAULT_VERIFIER, VerifierSetting
from sayseg.weights.catalogue import SAM2, SIGLIP, SIGLIP2, HubModel


class ZeroShotSettings(Refer, frozen=True):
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

    def may_be_absent(self, query: Query) -> bool:
        return self.absence and query.keyframe is None and not query.is_present
