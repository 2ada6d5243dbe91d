"""A mask that the user hands in for one query. It stands in for every referrer."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, cast

from sayseg.errors import InputError
from sayseg.stages.mask import Mask
from sayseg.stages.mask_pictures import read_mask
from sayseg.stages.query import Query
from sayseg.stages.step import Scene, Step, attempt
from sayseg.stages.track import Track


class HandedMask(Step, frozen=True):
    version: ClassVar[int] = 2
    uses_models: ClassVar[bool] = False

    def decided_by(self, scene: Scene, query: Query) -> Any:
        return ["handed", self.version, query.keyframe_in(scene.video), scene.memory.digest([Path(str(query.mask))])]

    def run(self, scene: Scene, queries: Sequence[Query]) -> Iterator[tuple[Query, Track | InputError]]:
        return ((query, attempt(_read, scene, query)) for query in queries)


def _read(scene: Scene, query: Query) -> Track:
    mask = Mask.encode(read_mask(Path(str(query.mask)), scene.video.size), 1.0)
    return Track(scene.video.size, len(scene.video.frames), {cast(int, query.keyframe_in(scene.video)): mask})
