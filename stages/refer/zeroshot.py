"""Referring with no trained referrer: propose objects on sampled frames, and pick the one that fits the words."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, field_validator

from sayseg.errors import InputError
from sayseg.stages.checkpoint import Weights
from sayseg.stages.query import Query
from sayseg.stages.refer.choice import Choice, Meaning, Reading
from sayseg.stages.refer.phrases import Embed, phrase_embedder, siglip_space
from sayseg.stages.refer.proposal import Embedding, Proposal
from sayseg.stages.refer.sentence import Sentence, clean
from sayseg.stages.refer.step import Refer
from sayseg.stages.step import Scene, attempt
from sayseg.stages.track import Track
from sayseg.weights.catalogue import DETR, SAM2, SIGLIP

_PROPOSALS_VERSION = 1
_CHOICE_VERSION = 2


class ZeroShot(Refer, frozen=True):
    refer: Literal["zeroshot"]
    segmenter: str = "sam2.1-tiny"
    every: int = Field(16, ge=1)
    """One frame in this many is examined,"""
    at_least: int = Field(4, ge=1)
    """and no fewer than this."""
    proposals: int = Field(12, ge=1, le=100)
    """The most objects considered in a frame."""
    word_rules: bool = True
    """Whether the opening noun phrase and the place words are read, beside the embedding."""
    alternatives: int = Field(5, ge=1)
    """How many of a recogniser's guesses are weighed against the picture."""

    text_encoder: ClassVar[str] = "siglip"

    @field_validator("segmenter")
    @classmethod
    def _is_segmenter(cls, name: str) -> str:
        if name not in SAM2:
            raise ValueError(f"{name!r} is none of {', '.join(SAM2)}")
        return name

    @property
    def weights(self) -> Sequence[Weights]:
        return [DETR, SAM2[self.segmenter], SIGLIP, self.ear]

    def decided_by(self, scene: Scene, query: Query) -> Any:
        said = self.recording_key(scene, query) or clean(query.text or "")
        settings = [self._frames(scene, query), self.word_rules, self.alternatives]
        return ["zeroshot", _CHOICE_VERSION, self._proposer, settings, said]

    def run(self, scene: Scene, queries: Sequence[Query]) -> Iterator[tuple[Query, Track | InputError]]:
        wanted = {query: {*self._frames(scene, query)} for query in queries}
        frames = sorted(set().union(*wanted.values()))
        understand = partial(self._understand, phrase_embedder(scene.memory, scene.runtime))
        choices = {}
        for done, query in enumerate(queries):
            scene.progress(done, len(queries) + len(frames))
            if isinstance(choice := attempt(understand, scene, query), InputError):
                yield query, choice
            else:
                choices[query] = choice
        for done, (index, proposals) in enumerate(self.propose(scene, frames) if choices else (), len(queries) + 1):
            scene.progress(done, len(queries) + len(frames))
            for query, choice in choices.items():
                if index in wanted[query]:
                    choice.consider(index, proposals)
        for query, choice in choices.items():
            yield query, choice.track(scene.video)

    def propose(self, scene: Scene, frames: Sequence[int]) -> Iterator[tuple[int, list[Proposal]]]:
        """Yield each frame's proposals, which are cached apart from any query."""
        pictures = zip(frames, scene.video.read(frames), strict=True)  # lazy: decoded only as far as the cache lacks

        def compute(index: int) -> Any:
            from sayseg.stages.refer.proposer import propose

            picture = next(picture for at, picture in pictures if at == index)
            return [found.to_json() for found in propose(picture, self.proposals, self.segmenter, scene.runtime)]

        for index in frames:
            key = [self._proposer, scene.runtime.identity, scene.video.digest, index]
            yield index, [*map(Proposal.from_json, scene.memory.remember("proposals", key, partial(compute, index)))]

    def _frames(self, scene: Scene, query: Query) -> list[int]:
        forced = query.keyframe_in(scene.video)
        return sample(len(scene.video.frames), self.every, self.at_least) if forced is None else [forced]

    @property
    def _proposer(self) -> Any:
        return [_PROPOSALS_VERSION, str(DETR), str(SAM2[self.segmenter]), str(SIGLIP), self.proposals]

    def _understand(self, embed: Embed, scene: Scene, query: Query) -> Choice:
        def meaning(words: str | None, whole: Embedding) -> Meaning:
            return (
                Meaning.of(Sentence.parse(words), whole, embed) if words and self.word_rules else Meaning(whole, whole)
            )

        if bridged := self.bridged(scene, query, partial(siglip_space, embed)):
            whole = bridged.states[0] / np.linalg.norm(bridged.states[0])
            return Choice([Reading(meaning(bridged.words, whole), bridged.words)], embed)
        if not (guesses := [*self.guesses(scene, query).items()][: self.alternatives]):
            return Choice([Reading(meaning(query.text, embed(clean(query.text or ""))))], embed)
        return Choice([Reading(meaning(words, embed(clean(words))), words, odds) for words, odds in guesses], embed)


def sample(length: int, every: int, at_least: int) -> list[int]:
    """Cut the video into equal parts, and return the middle frame of each."""
    parts = min(length, max(at_least, math.ceil(length / every)))
    return [(2 * part + 1) * length // (2 * parts) for part in range(parts)]
