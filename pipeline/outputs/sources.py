"""Going back to the video that a result was made from, for its sound and its pictures."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from sayseg.errors import InputError
from sayseg.pipeline.cache import ReadOnlyCache
from sayseg.pipeline.files import stamp_of
from sayseg.pipeline.inputs.datasets.frame_folders import frame_files
from sayseg.pipeline.outputs.records import VideoRecord
from sayseg.pipeline.video.finding import open_file
from sayseg.pipeline.video.movie import Damaged
from sayseg.pipeline.video.pictures import FrameFiles
from sayseg.stages.picture_files import PICTURES
from sayseg.stages.video import Origin, Picture

log = logging.getLogger(__name__)


def origin_of(video: str, record: VideoRecord, frames: Sequence[str]) -> Origin | None:
    if not record.source or record.source.seconds is None or not (path := _unchanged(video, record, "sound")):
        return None
    return Origin(path, record.source.seconds, int(frames[0]))


def pictures_of(video: str, record: VideoRecord, frames: Sequence[str]) -> Iterator[Picture] | None:
    path = _unchanged(video, record, "pictures")
    return _read(video, path, frames) if path else None


def _unchanged(video: str, record: VideoRecord, wanted: str) -> Path | None:
    source = record.source
    if not source or not source.path:
        log.warning("%s: exported without its %s, as the run recorded no file for it", video, wanted)
    elif stamp_of(path := Path(source.path), PICTURES) != source.stamp and not _has_content(path, source.digest):
        log.warning("%s: exported without its %s, as %s has moved or changed since the run", video, wanted, path)
    else:
        return path
    return None


def _has_content(path: Path, digest: str | None) -> bool:
    """A copy has other times. A video's digest begins with that of its files."""
    with suppress(InputError):
        files = frame_files(path, None) if path.is_dir() else [path]
        return (digest or "").startswith(ReadOnlyCache().digest(files))
    return False


def _read(name: str, path: Path, frames: Sequence[str]) -> Iterator[Picture]:
    cache = ReadOnlyCache()  # the run's own may not be writable
    try:
        video = FrameFiles(name, frame_files(path, frames), cache) if path.is_dir() else open_file(name, path, cache)
    except Damaged as damaged:
        video = damaged.intact
    first = video.frames.index(frames[0])
    yield from video.read(range(first, first + len(frames)))
