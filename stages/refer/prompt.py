"""A mask that the user gives as one query's prompt. It takes the place of every referrer."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, cast

from sayseg.errors import InputError
from sayseg.stages.mask import Mask
from sayseg.stages.mask_pictures import read_mask
from sayseg.stages.query import Query
from sayseg.stages.step import Step, StepContext, attempt
from sayseg.stages.track import Track


class MaskPrompt(Step, frozen=True):
    version: ClassVar[int] = 2
    uses_models: ClassVar[bool] = False

    def cache_key(self, context: StepContext, query: Query) -> Any:
        return ["handed", self.version, query.keyframe_in(context.video), context.cache.digest([Path(str(query.mask))])]

    def run(self, context: StepContext, queries: Sequence[Query]) -> Iterator[tuple[Query, Track | InputError]]:
        return ((query, attempt(_read, context, query)) for query in queries)


def _read(context: StepContext, query: Query) -> Track:
    mask = Mask.encode(read_mask(Path(str(query.mask)), context.video.size), 1.0)
    return Track(context.video.size, len(context.video.frames), {cast(int, query.keyframe_in(context.video)): mask})
