"""Finding the videos in what a user points at."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sayseg.pipeline.files import visible
from sayseg.pipeline.video.movie import Movie, promised_length
from sayseg.pipeline.video.pictures import FrameFiles
from sayseg.stages.query import Query
from sayseg.stages.step import Memory
from sayseg.stages.video import Video

# Pillow refuses HEIC by name, where FFmpeg would hand over one tile of the photograph.
PICTURES = {".avif", ".bmp", ".heic", ".heif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
MOVIES = {".3gp", ".avi", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf"}
MOVIES |= {".ogv", ".ts", ".webm", ".wmv"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """A video that has not been opened yet, and the queries on it."""

    name: str
    open: Callable[[Memory], Video]
    queries: Sequence[Query] = ()
    length: Callable[[], int] = int
    """A quick guess at the number of frames, or 0."""


def find_videos(source: Path, skip: Callable[[Path], bool]) -> list[Job]:
    """Return the videos at or below a path, leaving out the folders for which ``skip`` is true."""
    if source.is_file():
        return [_job(source.stem, source)]
    found = list(_walk(source, skip, ()))
    own_name = source.resolve().name or "video"
    short = [_short_name(path, source) or own_name for path, _ in found]
    taken = Counter(name.casefold() for name in short)
    jobs = []
    for name, (path, frames) in zip(short, found, strict=True):
        if taken[name.casefold()] > 1:  # clip.mp4 beside clip.mov: the extension tells them apart
            name = path.relative_to(source).as_posix() if path != source else f"{name}.frames"
        jobs.append(
            Job(name, partial(FrameFiles, name, frames), (), partial(len, frames)) if frames else _job(name, path)
        )
    return jobs


def _short_name(path: Path, source: Path) -> str:
    if path == source:
        return ""
    return (path if path.is_dir() else path.with_suffix("")).relative_to(source).as_posix()


def _job(name: str, file: Path) -> Job:
    if file.suffix.lower() in PICTURES:
        return Job(name, partial(FrameFiles, name, [file]))
    return Job(name, partial(Movie, name, file), (), partial(promised_length, file))


def _walk(folder: Path, skip: Callable[[Path], bool], above: tuple[Path, ...]) -> Iterator[tuple[Path, list[Path]]]:
    """Yield each video's path, with its frame files if it is a folder."""
    entries = visible(folder)
    folders = [entry for entry in entries if entry.is_dir()]
    media = [entry for entry in entries if entry.suffix.lower() in PICTURES | MOVIES and not entry.is_dir()]
    frames = [file for file in media if file.suffix.lower() in PICTURES and re.search(r"\d", file.stem)]
    if 2 * len(frames) > len(media):
        yield folder, frames
        if strays := sorted({file for file in media if file.suffix.lower() in PICTURES} - {*frames}):
            log.warning("%s: left out %d unnumbered picture(s), such as %s", folder, len(strays), strays[0].name)
        media = [file for file in media if file.suffix.lower() in MOVIES]
    yield from ((file, []) for file in media)
    above = (*above, folder.resolve())
    for inner in folders:
        if inner.resolve() not in above and not skip(inner):  # a link may lead back up
            yield from _walk(inner, skip, above)
