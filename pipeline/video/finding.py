"""Finding the videos in what a user points at."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from sayseg.errors import UsageError
from sayseg.pipeline.files import visible
from sayseg.pipeline.video.movie import Movie
from sayseg.pipeline.video.pictures import Animation, FrameFiles, is_animation
from sayseg.pipeline.video.probe import promised_length
from sayseg.stages.picture_files import PICTURES
from sayseg.stages.query import Query
from sayseg.stages.step import Cache
from sayseg.stages.video import Video

MOVIES = {".264", ".265", ".3g2", ".3gp", ".asf", ".avi", ".divx", ".dv", ".f4v", ".flv", ".gif", ".h264", ".h265"}
MOVIES |= {".hevc", ".ivf", ".m2t", ".m2ts", ".m2v", ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg"}
MOVIES |= {".mts", ".mxf", ".nut", ".ogv", ".qt", ".rm", ".rmvb", ".ts", ".vob", ".webm", ".wmv", ".y4m"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """A video that has not been opened yet, and the queries on it."""

    name: str
    open: Callable[[Cache], Video]
    queries: Sequence[Query] = ()
    length: Callable[[], int] = int
    """A quick guess at the number of frames, or 0."""
    path: Path | None = None
    """Its file, or its folder of frames. An array has none."""
    numbered: Collection[str] = ()
    """The ids that the user did not choose."""
    asked: Mapping[str, str | None] = field(default_factory=dict)
    """If there are corrections, each query's words before them."""
    stamp: str = ""
    """It changes when the video's files do."""
    given: Mapping[str, str] = field(default_factory=dict)
    """Such a stamp for each folder of masks that was given for it, by the folder's absolute path."""


def find_videos(source: Path, skip: Callable[[Path], bool]) -> list[Job]:
    """Return the videos at or below a path, leaving out the folders and other files for which ``skip`` is true."""
    if source.is_file():
        return [_job(source.stem, source)]
    others: list[Path] = []
    found = list(_walk(source, skip, (), others))
    if others:
        kinds = Counter(file.suffix.lower() or "without an extension" for file in others).most_common()
        log.warning(
            "passed over %d file(s) whose names are not a video's or a picture's (%s), such as %s",
            *(len(others), ", ".join(f"{count} {kind}" for kind, count in kinds), others[0]),
        )
    own_name = source.resolve().name or "video"
    short = [_short_name(path, source) or own_name for path, _ in found]
    taken = Counter(name.casefold() for name in short)
    jobs = []
    for name, (path, frames) in zip(short, found, strict=True):
        if taken[name.casefold()] > 1:  # clip.mp4 beside clip.mov: the extension tells them apart
            name = path.relative_to(source).as_posix() if path != source else f"{name}.frames"
        if frames:
            jobs.append(Job(name, partial(FrameFiles, name, frames), (), partial(len, frames), path))
        else:
            jobs.append(_job(name, path))
    return jobs


def picked(names: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """A name is taken as it stands if a video has it, brackets and all, and otherwise as a shell pattern."""
    matches = {p: [p] if p in names else [name for name in names if fnmatchcase(name, p)] for p in patterns}
    if idle := [pattern for pattern, matched in matches.items() if not matched]:
        raise UsageError(
            f"--only {idle[0]} matches none of the videos, which are named like {names[0] if names else 'nothing'}"
        )
    kept = {name for matched in matches.values() for name in matched}
    return [name for name in names if name in kept or not patterns]


def open_file(name: str, file: Path, cache: Cache) -> Video:
    if file.suffix.lower() not in PICTURES:
        return Movie(name, file, cache)
    return Animation(name, file, cache) if is_animation(file) else FrameFiles(name, [file], cache)


def _short_name(path: Path, source: Path) -> str:
    if path == source:
        return ""
    return (path if path.is_dir() else path.with_suffix("")).relative_to(source).as_posix()


def _job(name: str, file: Path) -> Job:
    length = int if file.suffix.lower() in PICTURES else partial(promised_length, file)
    return Job(name, partial(open_file, name, file), (), length, file)


def _walk(
    folder: Path, skip: Callable[[Path], bool], above: tuple[Path, ...], others: list[Path]
) -> Iterator[tuple[Path, list[Path]]]:
    """Yield each video's path, with its frame files if it is a folder. Files of other kinds are added to ``others``."""
    folders, pictures, movies = [], [], []
    for entry in (entries := visible(folder)):
        if entry.is_dir():
            folders.append(entry)
        elif entry.suffix.lower() in PICTURES:
            pictures.append(entry)
        elif entry.suffix.lower() in MOVIES:
            movies.append(entry)
        elif not skip(entry):
            others.append(entry)
    frames = [file for file in pictures if re.search(r"\d", file.stem)]
    # Opening every frame of every folder would be slow, so one file stands for all that are named like it.
    if any(map(is_animation, {re.sub(r"\d+", "", file.name): file for file in frames[::-1]}.values())):
        movies += (animations := {*filter(is_animation, pictures)})
        pictures, frames = ([file for file in files if file not in animations] for files in (pictures, frames))
    if 2 * len(frames) > len(pictures) + len(movies):
        yield folder, frames
        strays = sorted({*pictures} - {*frames})
        movies += filter(is_animation, strays)
        if strays := [file for file in strays if file not in movies]:
            log.warning("%s: left out %d unnumbered picture(s), such as %s", folder, len(strays), strays[0].name)
        pictures = []
    alone = {*pictures, *movies}
    yield from ((file, []) for file in entries if file in alone)
    above = (*above, folder.resolve())
    for inner in folders:
        if inner.resolve() not in above and not skip(inner):  # a link may lead back up
            yield from _walk(inner, skip, above, others)
