"""Masks made elsewhere, by another tool or by hand, as the first stage."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from sayseg.errors import InputError
from sayseg.stages.mask import Mask
from sayseg.stages.mask_files import SCORES, THREADS, MaskFiles, match_masks, read_confidences
from sayseg.stages.mask_pictures import read_foreground
from sayseg.stages.query import Query
from sayseg.stages.step import Step, StepContext, attempt
from sayseg.stages.track import Track
from sayseg.stages.video import Video

_NAMED = 5  # unused files in a warning

log = logging.getLogger(__name__)


class GivenMasks(Step, frozen=True):
    refer: Path
    """Holds ``<video>/<id>/<frame>.png``."""

    version: ClassVar[int] = 2
    uses_models: ClassVar[bool] = False

    def folder(self, video: str, query: Query) -> Path:
        return self.refer / video / query.id

    def cache_key(self, context: StepContext, query: Query) -> Any:
        video, folder = context.video, self.folder(context.video.name, query)
        matched = _matched(folder, video)
        if unused := [f"{file.name} ({why})" for file, why in matched.unused.items()]:
            more = f" and {len(unused) - _NAMED} more" * (len(unused) > _NAMED)
            log.warning("%s: did not use %s%s", folder, ", ".join(unused[:_NAMED]), more)
        files = _by_index(matched, video)
        scores = [folder / SCORES] if (folder / SCORES).is_file() else []
        names = [[index, video.frames[index], file.stem] for index, file in files.items()]
        return ["given", self.version, names, context.cache.digest([*files.values(), *scores])]

    def run(self, context: StepContext, queries: Sequence[Query]) -> Iterator[tuple[Query, Track | InputError]]:
        for done, query in enumerate(queries):
            context.progress(done, len(queries))
            yield query, attempt(self._read, context, query)

    def _read(self, context: StepContext, query: Query) -> Track:
        video, folder = context.video, self.folder(context.video.name, query)
        scores = read_confidences(folder)
        files = _by_index(_matched(folder, video), video)

        def read(index: int, has_void: bool = False) -> tuple[Mask, bool]:
            confidence = 1.0 if scores is None else scores.get(files[index].stem, scores.get(video.frames[index], 0.0))
            found = read_foreground(files[index], video.size, has_void)
            return Mask.encode(found.pixels, confidence), found.has_void

        with ThreadPoolExecutor(THREADS) as pool:
            found = dict(zip(files, pool.map(read, files), strict=True))
            if any(has_void for _, has_void in found.values()):  # then it is void on frames without an object too
                unsure = [index for index, (_, has_void) in found.items() if not has_void]
                found |= zip(unsure, pool.map(partial(read, has_void=True), unsure), strict=True)
        masks = {index: mask for index, (mask, _) in found.items()}
        if scores and masks and not scores.keys() & {*video.frames, *(file.stem for file in folder.iterdir())}:
            raise InputError(f"{folder / SCORES} names none of the frames: its keys should be like {video.frames[0]!r}")
        return Track(video.size, len(video.frames), masks)


def _matched(folder: Path, video: Video) -> MaskFiles:
    """The files are matched with the whole video, so that --start and --end do not change which frame each means."""
    frames = (video.whole or video).frames
    if (matched := match_masks(folder, frames)).doubt:
        raise InputError(
            f"the masks in {folder} {matched.doubt}: give one for every frame, "
            f"or name each after its frame, from {frames[0]} to {frames[-1]}, and give the first"
        )
    return matched


def _by_index(matched: MaskFiles, video: Video) -> dict[int, Path]:
    return {index: matched.by_frame[frame] for index, frame in enumerate(video.frames) if frame in matched.by_frame}
