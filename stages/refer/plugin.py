"""Referring by a user's own model."""

from collections.abc import Iterator, Sequence
from functools import partial
from operator import index as as_index
from typing import Any, ClassVar

from sayseg.errors import InputError, UsageError
from sayseg.stages.checkpoint import Weights
from sayseg.stages.mask import Mask
from sayseg.stages.plugins import PluginStep
from sayseg.stages.query import Query
from sayseg.stages.refer.step import BRIDGE, Refer
from sayseg.stages.step import StepContext, attempt
from sayseg.stages.track import Track
from sayseg.stages.video import Picture, Video, read_ahead


class Frames:
    """A video as a plug-in sees it: a list of (H, W, 3) RGB arrays, which are decoded as they are asked for."""

    def __init__(self, video: Video, indices: range | None = None) -> None:
        self._video = video
        self._indices = range(len(video.frames)) if indices is None else indices

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[Picture]:
        return (picture.copy() for picture in (read_ahead(self._video, self._indices) if self._indices else ()))

    def __getitem__(self, at: int | slice) -> Picture | Frames:
        if isinstance(at, slice):
            return Frames(self._video, self._indices[at])
        return next(self._video.read([self._indices[at]])).copy()


class PluginRefer(PluginStep, Refer, frozen=True):
    refer: str

    method: ClassVar[str] = "refer"

    def model_post_init(self, _: Any) -> None:
        if self.listen == BRIDGE or not isinstance(self.listen, str):
            raise UsageError(f"{self.refer} reads text, so it cannot listen through a bridge: name a recogniser")

    @property
    def weights(self) -> Sequence[Weights]:
        return [self.speech_encoder, *filter(None, [self.checkpoint])]

    def cache_key(self, context: StepContext, query: Query) -> Any:
        return [self.identity(context.cache), self.recording_key(context, query) or query.text]

    def run(self, context: StepContext, queries: Sequence[Query]) -> Iterator[tuple[Query, Track | InputError]]:
        model = self.model(context.runtime)
        for done, query in enumerate(queries):
            context.progress(done, len(queries))
            yield query, attempt(partial(self._track, model), context, query)

    def _track(self, model: Any, context: StepContext, query: Query) -> Track:
        size, length = context.video.size, len(context.video.frames)
        heard, masks = next(iter(self.hypotheses(context, query)), None), {}
        with self.plugin.blamed(), context.runtime.computing():
            for index, pixels, confidence in model.refer(Frames(context.video), heard or query.text):
                if not 0 <= index < length or as_index(index) in masks:
                    raise InputError(f"{self.plugin} gave the frame {index} twice, or outside the video's {length}")
                masks[as_index(index)] = self.plugin.checked_mask(pixels, confidence, size)
        not_found = dict.fromkeys(range(length), Mask.empty(size))
        return Track(size, length, masks or not_found, {"heard": heard} if heard else {})
