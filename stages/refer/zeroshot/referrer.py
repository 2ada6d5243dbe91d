"""The zero-shot referrer's work on one video: from a query to its track."""

import math
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from sayseg.stages.arrays import Floats
from sayseg.stages.query import Query
from sayseg.stages.refer.wording import clean, description
from sayseg.stages.refer.zeroshot.associate.camera import Camera
from sayseg.stages.refer.zeroshot.associate.candidates import Candidates
from sayseg.stages.refer.zeroshot.associate.sampling import evenly_spread
from sayseg.stages.refer.zeroshot.description import Description, Phrase
from sayseg.stages.refer.zeroshot.instances import as_instance, listed_rivals
from sayseg.stages.refer.zeroshot.parsing import parse
from sayseg.stages.refer.zeroshot.phrases import phrase_embedder, siglip_text_encoder
from sayseg.stages.refer.zeroshot.propose.proposer import Proposer
from sayseg.stages.refer.zeroshot.select.looks import Looks
from sayseg.stages.refer.zeroshot.select.selector import Selection, Selector
from sayseg.stages.refer.zeroshot.settings import ZeroShotSettings
from sayseg.stages.step import StepContext
from sayseg.stages.track import Track, require_few_objects

_UNLIKELY = math.log(1 / 20)  # a hypothesis that is so much less likely than the best is not tried
_LONGEST_GAP = 0.8  # seconds between examined frames


class Referrer:
    def __init__(self, settings: ZeroShotSettings, context: StepContext) -> None:
        self._settings, self._context = settings, context
        self._proposer = Proposer(context, settings.segmenter, settings.siglip, settings.proposals)
        self._embed = phrase_embedder(context.cache, context.runtime, settings.siglip)
        self._candidates = cache(self._find_candidates)

    def refer(self, query: Query) -> Track:
        selector, video = self.selector(query), self._context.video
        selection, heard = self._select(selector, query)
        require_few_objects(len(selection.tracklets))
        is_dense = self._settings.every == 1
        objects = [as_instance(id_, each, self._proposer, is_dense) for id_, each in enumerate(selection.tracklets, 1)]
        notes: dict[str, Any] = {"heard": heard} if heard else {}
        if objects:
            notes["candidates"] = listed_rivals(selection.rivals, selection.tracklets[0].clearest.frame)
        examined = sorted({frame for each in objects for frame in each.masks}) or selector.candidates.frames
        return Track.of_objects(
            video.size, len(video.frames), objects, examined, notes, round(selection.probability, 4)
        )

    def selector(self, query: Query) -> Selector:
        candidates = self._candidates(query.keyframe_in(self._context.video))
        return Selector(candidates, self._looks, self._settings.any_object, self._settings.may_be_absent(query))

    def describe(self, words: str | None) -> Description:
        if words and self._settings.word_rules:
            return parse(description(words), self._context.cache, self._context.runtime)
        text = clean(words) if words else ""
        return Description((Phrase(text, text),))

    def _select(self, selector: Selector, query: Query) -> tuple[Selection, str | None]:
        """Return the objects, and for a recording what was heard."""
        if bridged := self._settings.bridged(self._context, query, partial(siglip_text_encoder, self._embed)):
            embedding: Floats = bridged.states[0] / np.linalg.norm(bridged.states[0])
            return selector.select(self.describe(bridged.words), embedding), bridged.words
        if query.recording is None:
            return selector.select(self.describe(query.text)), None
        return self._select_by_hypotheses(selector, query)

    def _select_by_hypotheses(self, selector: Selector, query: Query) -> tuple[Selection, str]:
        """What is in the picture helps to tell "girl" from "pearl". Hypotheses are tried while one could still win."""
        hypotheses = [*self._settings.hypotheses(self._context, query).items()][: self._settings.alternatives]
        tried: list[tuple[float, Selection, str]] = []
        for words, log_probability in hypotheses:
            odds = log_probability - hypotheses[0][1]
            if odds < _UNLIKELY or any(math.exp(odds) <= merit for merit, _, _ in tried):
                break
            selection = selector.select(self.describe(words))
            tried.append((math.exp(odds) * selection.presence, selection, words))
        _, selection, words = max(tried, key=lambda each: each[0])
        return (selection, words) if selection.tracklets else tried[0][1:]

    @cached_property
    def _looks(self) -> Looks:
        verifier, context = self._settings.verifier, self._context
        return Looks(self._proposer, self._embed, verifier.open(context.runtime), verifier.identity(context.cache))

    def _find_candidates(self, keyframe: int | None) -> Candidates:
        """If the user has chosen a keyframe, only that frame is examined."""
        video, settings = self._context.video, self._settings
        at_least = max(settings.at_least, math.ceil(video.times[-1] / _LONGEST_GAP))
        frames = evenly_spread(len(video.frames), settings.every, at_least) if keyframe is None else [keyframe]
        for done, frame in enumerate(frames):
            self._context.progress(done, len(frames))
            self._proposer.detections(frame)
        return Candidates(self._proposer, Camera.of(self._context), frames)
