"""A run's tracks in the forms that other tools read."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from PIL import Image

from sayseg.errors import UsageError
from sayseg.pipeline.files import atomic_file, atomic_folder, checksum_of
from sayseg.pipeline.outputs.annotations import ExportedVideo, write_coco, write_mot, write_ytvis
from sayseg.pipeline.outputs.results import Results
from sayseg.pipeline.outputs.sources import origin_of, pictures_of
from sayseg.pipeline.outputs.stored import read_checksums
from sayseg.pipeline.video.encoding import prores, write_movie
from sayseg.pipeline.video.finding import picked
from sayseg.stages.mask_files import write_masks

FORMATS = "png", "coco", "ytvis", "mot", "matte"

_QUALITY = 95

log = logging.getLogger(__name__)


def export(
    folder: str | Path,
    to: str | Path,
    *,
    format: str = "png",
    step: str | None = None,
    only: str | Sequence[str] = (),
    pictures: bool = True,
    partial: bool = False,
    mixed: bool = False,
) -> None:
    """Write a run's final tracks, or a cached step's: a file for coco and ytvis, and otherwise a folder."""
    if format not in FORMATS:
        raise UsageError(f"unknown format {format!r}: choose {', '.join(FORMATS)}")
    results = Results.of_run(Path(folder))
    wanted = picked([*{**results.stored, **results.due}], [only] if isinstance(only, str) else only) if only else None
    results = results.current(wanted, mixed=mixed, gaps=partial, remedy="--partial to leave them out")
    if not (names := [name for name in results.stored if results[name].answered]):
        raise UsageError(f"{folder} holds no tracks of a sayseg run")
    to, is_json = Path(to), format in ("coco", "ytvis")
    if is_json and to.exists():
        raise UsageError(f"{to} exists, and would be overwritten: choose another --to")
    home = (to.with_name(f"{to.stem}_pictures") if pictures else None) if is_json else to
    if home and home.exists() and (home.is_file() or any(home.iterdir())):
        raise UsageError(f"{home} exists, and would be overwritten: choose another --to")
    videos = (ExportedVideo(n, results[n], results.tracks_file(n), results.tracks(n, step)) for n in names)
    with (
        atomic_file(to) if is_json else nullcontext() as file,
        atomic_folder(home) if home else nullcontext() as draft,
        results.undisturbed(),
    ):
        if file:
            (write_coco if format == "coco" else write_ytvis)(file, _with_pictures(videos, draft) if draft else videos)
        elif draft:
            for video in videos:
                {"png": _write_masks, "mot": write_mot, "matte": _write_mattes}[format](draft, video)
    _warn_of_omissions(results)


def _warn_of_omissions(results: Results) -> None:
    queries = [(name, id_, query) for name in results.stored for id_, query in results[name].queries.items()]
    if failed := [f"{name}/{id_} ({query.error})" for name, id_, query in queries if query.error]:
        log.warning("left out %d of %d queries, which failed, such as %s", len(failed), len(queries), failed[0])
    written = (each for name in results.stored for each in (read_checksums(results.folder, name) or {}).items())
    masks = ((results.folder / path, checksum) for path, checksum in written if path.startswith("masks/"))
    if painted := next((file for file, checksum in masks if checksum_of(file) not in (None, checksum)), None):
        log.warning(
            "exported the run's own masks, not those you changed, such as %s: give them as corrections", painted
        )


def _write_masks(to: Path, video: ExportedVideo) -> None:
    for id_, track in video.tracks.items():
        asked = video.final.indices_of(video.record.queries[id_])
        frames = video.final.frames[asked.start : asked.stop]
        write_masks(to / video.name / id_, track.shifted(-asked.start, len(asked)), frames)


def _write_mattes(to: Path, video: ExportedVideo) -> None:
    origin = origin_of(video.name, video.record, video.final.frames)
    for id_, track in video.tracks.items():
        mattes = (track.pixels(index) * np.uint8(255) for index in range(track.length))
        file = to / video.name / f"{id_}.mov"
        write_movie(file, mattes, track.size, video.final.times, prores(track.size[1]), origin)


def _with_pictures(videos: Iterator[ExportedVideo], to: Path) -> Iterator[ExportedVideo]:
    for video in videos:
        if pictures := pictures_of(video.name, video.record, video.final.frames):
            (to / video.name).mkdir(parents=True, exist_ok=True)
            for name, picture in zip(video.file_names, pictures, strict=True):
                Image.fromarray(picture).save(to / name, quality=_QUALITY, subsampling=0)
        yield video
