"""A run's tracks in the forms that other tools read."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from sayseg.errors import UsageError
from sayseg.pipeline.files import atomic_folder, checksum_of, write_json
from sayseg.pipeline.outputs.records import VideoRecord
from sayseg.pipeline.outputs.results import Results
from sayseg.pipeline.outputs.sources import origin_of, pictures_of
from sayseg.pipeline.outputs.stored import read_checksums
from sayseg.pipeline.outputs.tracks_file import TracksFile
from sayseg.pipeline.video.encoding import prores, write_movie
from sayseg.pipeline.video.finding import picked
from sayseg.stages.mask import Mask
from sayseg.stages.mask_files import write_masks
from sayseg.stages.track import Track

FORMATS = "png", "coco", "ytvis", "matte"

_CATEGORIES = [{"id": 1, "name": "referred object"}]
_QUALITY = 95

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Video:
    name: str
    record: VideoRecord
    final: TracksFile
    tracks: dict[str, Track]

    @property
    def size(self) -> dict[str, int]:
        return dict(zip(("height", "width"), next(iter(self.tracks.values())).size, strict=True))

    @property
    def file_names(self) -> list[str]:
        return [f"{self.name}/{frame}.jpg" for frame in self.final.frames]

    def about(self, id_: str) -> dict[str, Any]:
        query = self.record.queries[id_]
        return {"category_id": 1, "iscrowd": 0, "query_id": id_, "expression": query.text or query.heard}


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
    """Write a run's final tracks, or a cached step's: a folder for png and matte, and a file for coco and ytvis."""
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
    videos = (_Video(name, results[name], results.tracks_file(name), results.tracks(name, step)) for name in names)
    with atomic_folder(home) if home else nullcontext() as draft, results.undisturbed():
        if is_json:
            document = (_coco if format == "coco" else _ytvis)(_with_pictures(videos, draft) if draft else videos)
        elif draft:
            for video in videos:
                (_write_masks if format == "png" else _write_mattes)(draft, video)
    if is_json:
        write_json(to, {"info": {}, "categories": _CATEGORIES, **document})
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


def _write_masks(to: Path, video: _Video) -> None:
    for id_, track in video.tracks.items():
        asked = video.final.indices_of(video.record.queries[id_])
        frames = video.final.frames[asked.start : asked.stop]
        write_masks(to / video.name / id_, track.shifted(-asked.start, len(asked)), frames)


def _write_mattes(to: Path, video: _Video) -> None:
    origin = origin_of(video.name, video.record, video.final.frames)
    for id_, track in video.tracks.items():
        mattes = (track.pixels(index) * np.uint8(255) for index in range(track.length))
        file = to / video.name / f"{id_}.mov"
        write_movie(file, mattes, track.size, video.final.times, prores(track.size[1]), origin)


def _with_pictures(videos: Iterator[_Video], to: Path) -> Iterator[_Video]:
    for video in videos:
        if pictures := pictures_of(video.name, video.record, video.final.frames):
            (to / video.name).mkdir(parents=True, exist_ok=True)
            for name, picture in zip(video.file_names, pictures, strict=True):
                Image.fromarray(picture).save(to / name, quality=_QUALITY, subsampling=0)
        yield video


def _coco(videos: Iterator[_Video]) -> dict[str, Any]:
    images: list[Any] = []
    annotations: list[Any] = []
    for video in videos:
        for index, name in enumerate(video.file_names):
            images.append({"id": len(images) + 1, "file_name": name, **video.size})
            for id_, track in video.tracks.items():
                if (mask := track.masks.get(index)) and mask.area:
                    place = {"id": len(annotations) + 1, "image_id": len(images), "score": mask.confidence}
                    annotations.append(place | video.about(id_) | _described(mask))
    return {"images": images, "annotations": annotations}


def _ytvis(videos: Iterator[_Video]) -> dict[str, Any]:
    listed: list[Any] = []
    annotations: list[Any] = []
    for video in videos:
        names = video.file_names
        listed.append({"id": len(listed) + 1, "length": len(names), "file_names": names, **video.size})
        for id_, track in video.tracks.items():
            masks = [_described(m) if m and m.area else {} for m in map(track.masks.get, range(track.length))]
            plurals = {"segmentation": "segmentations", "bbox": "bboxes", "area": "areas"}
            place = {"id": len(annotations) + 1, "video_id": len(listed), "score": track.confidence, **video.size}
            lists = {plural: [mask.get(key) for mask in masks] for key, plural in plurals.items()}
            annotations.append(place | video.about(id_) | lists)
    return {"videos": listed, "annotations": annotations}


def _described(mask: Mask) -> dict[str, Any]:
    left, top, right, bottom = mask.box
    segmentation = {"size": list(mask.size), "counts": mask.counts}
    return {"segmentation": segmentation, "bbox": [left, top, right - left, bottom - top], "area": mask.area}
