"""Referring with no trained referrer: propose objects on sampled frames, and pick the one that fits the words."""

import math
import sys
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, lru_cache, partial
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, field_validator

from sayseg.errors import InputError
from sayseg.stages.checkpoint import Weights
from sayseg.stages.mask import Mask
from sayseg.stages.query import Query
from sayseg.stages.refer import wording
from sayseg.stages.refer.constants import digest_of_constants
from sayseg.stages.refer.step import Refer
from sayseg.stages.refer.verify.choice import DEFAULT_VERIFIER, VerifierSetting
from sayseg.stages.refer.wording import clean
from sayseg.stages.refer.zeroshot import association, choice, cues, kinds, motion, presence, sentence
from sayseg.stages.refer.zeroshot.association import associate
from sayseg.stages.refer.zeroshot.choice import Candidates, Choice, Interpretation
from sayseg.stages.refer.zeroshot.cues import Meaning
from sayseg.stages.refer.zeroshot.frame_proposals import FrameProposals
from sayseg.stages.refer.zeroshot.motion import background_path
from sayseg.stages.refer.zeroshot.phrases import Embed, phrase_embedder, siglip_text_encoder
from sayseg.stages.refer.zeroshot.proposal import Embedding, Proposal
from sayseg.stages.refer.zeroshot.sentence import Sentence
from sayseg.stages.step import StepContext, attempt
from sayseg.stages.track import Track
from sayseg.weights.catalogue import DETR, SAM2, SIGLIP

_PROPOSALS_VERSION = 2
_DOUBT = 2.0  # for a noun that DETR has no label for, this little presence is a reason to look further
_UNLABELLED_EVERY = 4  # examined frames


class ZeroShot(Refer, frozen=True):
    refer: Literal["zeroshot"]
    segmenter: str = "sam2.1-tiny"
    verifier: VerifierSetting = Field(DEFAULT_VERIFIER, validate_default=True)
    every: int = Field(16, ge=1)
    """One frame in this many is examined,"""
    at_least: int = Field(4, ge=1)
    """and no fewer than this."""
    proposals: int = Field(12, ge=1, le=100)
    """The most objects considered in a frame."""
    word_rules: bool = True
    """Whether the sentence is read by rule too. The next two settings need that."""
    any_object: bool = True
    """Whether objects that DETR does not know are looked for, when none that it found fits well."""
    absence: bool = True
    """Whether the answer may be that the object is not there."""
    alternatives: int = Field(5, ge=1)
    """How many of a recogniser's guesses are weighed against the picture."""

    version: ClassVar[int] = 8
    text_encoder: ClassVar[str] = "siglip"
    uses_keyframes: ClassVar[bool] = True

    @field_validator("segmenter")
    @classmethod
    def _is_segmenter(cls, name: str) -> str:
        if name not in SAM2:
            raise ValueError(f"{name!r} is none of {', '.join(SAM2)}")
        return name

    @property
    def full_version(self) -> str:
        return f"{self.version}+{self._constants[:8]}"

    @property
    def weights(self) -> Sequence[Weights]:
        return [DETR, SAM2[self.segmenter], SIGLIP, self.speech_encoder]

    def cache_key(self, context: StepContext, query: Query) -> Any:
        said = self.recording_key(context, query) or clean(query.text or "")
        rules = [self.word_rules, self.alternatives, self.any_object, self._may_be_absent(query)]
        frames = self._frames(context, query)
        return ["zeroshot", self.version, self._constants, self._proposer, frames, rules, said]

    def run(self, context: StepContext, queries: Sequence[Query]) -> Iterator[tuple[Query, Track | InputError]]:
        embed, video = phrase_embedder(context.cache, context.runtime), context.video
        candidates = cache(partial(self.candidates, context, embed))
        key = ["background", 2, video.digest]
        background = cache(lambda: context.cache.get_or_compute("videos", key, partial(background_path, video)))
        for query in queries:
            if isinstance(interpretations := attempt(partial(self._understand, embed), context, query), InputError):
                yield query, interpretations
                continue
            frames = self._frames(context, query)
            best = Choice(interpretations, candidates(frames, True), embed)
            parsed = interpretations[0].meaning.sentence
            if self.any_object and parsed.names_something and best.presence < _DOUBT * parsed.has_strange_noun:
                fewer = tuple(frames[n] for n in sample(len(frames), _UNLABELLED_EVERY, 2))
                other = Choice(interpretations, candidates(fewer, False), embed)
                best = other if other.presence > 0 and other.likeness > best.likeness else best
            if best.presence > (0 if self._may_be_absent(query) else -math.inf):
                masks, notes = best.made(background)
            else:
                masks, notes = {}, {"heard": interpretations[0].heard} if interpretations[0].heard else {}
            blank = dict.fromkeys(best.candidates.frames if masks else frames, Mask.empty(video.size))
            yield query, Track(video.size, len(video.frames), blank | masks, notes)

    def candidates(self, context: StepContext, embed: Embed, frames: Sequence[int], labelled: bool) -> Candidates:
        """Return the frames' proposals, which are cached apart from any query."""
        pictures = zip(frames, context.video.read(frames), strict=True)  # lazy: decoded only as far as the cache lacks
        picture = lru_cache(1)(lambda index: next(picture for at, picture in pictures if at == index))

        def detected(index: int) -> Any:
            from sayseg.stages.refer.zeroshot.proposer import propose

            return [p.to_json() for p in propose(picture(index), self.proposals, self.segmenter, context.runtime)]

        def others(index: int, known: Any) -> Any:
            from sayseg.stages.refer.zeroshot.proposer import propose_others

            masks = [Proposal.from_json(each).mask for each in known]
            return [p.to_json() for p in propose_others(picture(index), masks, self.segmenter, context.runtime)]

        by_frame = {}
        for done, index in enumerate(frames):
            context.progress(done, len(frames))
            key = [self._proposer, context.runtime.identity, context.video.digest, index]
            stored = context.cache.get_or_compute("proposals", key, partial(detected, index))
            if not labelled:
                more = context.cache.get_or_compute("proposals", ["others", key], partial(others, index, stored))
                stored = stored + more
            if stored:
                by_frame[index] = FrameProposals([*map(Proposal.from_json, stored)])
        return Candidates(frames, by_frame, associate(frames, by_frame, embed), labelled)

    def _frames(self, context: StepContext, query: Query) -> tuple[int, ...]:
        forced = query.keyframe_in(context.video)
        return (*sample(len(context.video.frames), self.every, self.at_least),) if forced is None else (forced,)

    def _may_be_absent(self, query: Query) -> bool:
        return self.absence and query.keyframe is None

    @cached_property
    def _constants(self) -> str:
        modules = choice, cues, kinds, association, motion, presence, sentence, wording, sys.modules[__name__]
        return digest_of_constants(*modules)

    @property
    def _proposer(self) -> Any:
        return [_PROPOSALS_VERSION, str(DETR), str(SAM2[self.segmenter]), str(SIGLIP), self.proposals]

    def _understand(self, embed: Embed, context: StepContext, query: Query) -> list[Interpretation]:
        def meaning(words: str | None, whole: Embedding) -> Meaning:
            parsed = Sentence.parse(words) if words and self.word_rules else Sentence("", "")
            return Meaning(parsed, whole, whole if parsed.head == parsed.text else embed(parsed.head))

        if bridged := self.bridged(context, query, partial(siglip_text_encoder, embed)):
            whole = bridged.states[0] / np.linalg.norm(bridged.states[0])
            return [Interpretation(meaning(bridged.words, whole), bridged.words)]
        if not (hypotheses := [*self.hypotheses(context, query).items()][: self.alternatives]):
            return [Interpretation(meaning(query.text, embed(clean(query.text or ""))))]
        return [
            Interpretation(meaning(words, embed(clean(words))), words, odds - hypotheses[0][1])
            for words, odds in hypotheses
        ]


def sample(length: int, every: int, at_least: int) -> list[int]:
    """Cut the video into equal parts, and return the middle frame of each."""
    parts = min(length, max(at_least, math.ceil(length / every)))
    return [(2 * part + 1) * length // (2 * parts) for part in range(parts)]
