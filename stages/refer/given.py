"""Masks made elsewhere, by another tool or by hand, as the first stage."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, ClassVar

from sayseg.errors import InputError
from sayseg.stages.mask import Mask
from sayseg.stages.mask_files import SCORES, THREADS, mask_files, read_confidences, read_mask
from sayseg.stages.query import Query
from sayseg.stages.step import Scene, Step, attempt
from sayseg.stages.track import Track

_VERSION = 1


class GivenMasks(Step, frozen=True):
    refer: Path
    """Holds ``<video>/<id>/<frame>.png``."""

    uses_models: ClassVar[bool] = False

    def folder(self, video: str, query: Query) -> Path:
        return self.refer / video / query.id

    def decided_by(self, scene: Scene, query: Query) -> Any:
        folder = self.folder(scene.video.name, query)
        files = mask_files(folder, scene.video.frames)
        scores = [folder / SCORES] if (folder / SCORES).is_file() else []
        names = [[index, scene.video.frames[index], file.stem] for index, file in files.items()]
        return ["given", _VERSION, names, scene.memory.digest([*files.values(), *scores])]

    def run(self, scene: Scene, queries: Sequence[Query]) -> Iterator[tuple[Query, Track | InputError]]:
        for done, query in enumerate(queries):
            scene.progress(done, len(queries))
            yield query, attempt(self._read, scene, query)

    def _read(self, scene: Scene, query: Query) -> Track:
        video, folder = scene.video, self.folder(scene.video.name, query)
        scores = read_confidences(folder)
        files = mask_files(folder, video.frames)

        def read(index: int, file: Path) -> Mask:
            confidence = 1.0 if scores is None else scores.get(file.stem, scores.get(video.frames[index], 0.0))
            return Mask.encode(read_mask(file, video.size), confidence)

        with ThreadPoolExecutor(THREADS) as pool:
            masks = dict(zip(files, pool.map(read, files, files.values()), strict=True))
        if scores and masks and not scores.keys() & {*video.frames, *(file.stem for file in folder.iterdir())}:
            raise InputError(f"{folder / SCORES} names none of the frames: its keys should be like {video.frames[0]!r}")
        return Track(video.size, len(video.frames), masks)
