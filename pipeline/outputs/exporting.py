"""A run's tracks in the forms that other tools read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sayseg.errors import UsageError
from sayseg.pipeline.files import write_json
from sayseg.pipeline.outputs.results import Results
from sayseg.pipeline.video.encoding import prores, write_movie
from sayseg.stages.mask import Mask
from sayseg.stages.mask_files import write_masks
from sayseg.stages.track import Track

FORMATS = "png", "coco", "ytvis", "matte"

_CATEGORIES = [{"id": 1, "name": "referred object"}]


@dataclass(frozen=True)
class _Video:
    name: str
    frames: Sequence[str]
    times: Sequence[float]
    tracks: dict[str, Track]
    queries: dict[str, Any]

    @property
    def size(self) -> dict[str, int]:
        return dict(zip(("height", "width"), next(iter(self.tracks.values())).size, strict=True))

    def about(self, id_: str) -> dict[str, Any]:
        words = self.queries[id_]["text"] or self.queries[id_]["heard"]
        return {"category_id": 1, "iscrowd": 0, "query_id": id_, "expression": words}


def export(folder: str | Path, to: str | Path, *, format: str = "png", step: str | None = None) -> None:
    """Write a run's final tracks, or a cached step's: a folder for png and matte, and a file for coco and ytvis."""
    results, to = Results(Path(folder)), Path(to)
    if format not in FORMATS:
        raise UsageError(f"unknown format {format!r}: choose {', '.join(FORMATS)}")
    if to.exists() and (to.is_file() or any(to.iterdir()) or format in ("coco", "ytvis")):
        raise UsageError(f"{to} exists, and would be overwritten: choose another --to")
    if not (names := [name for name in results.videos if results.document(name)]):
        raise UsageError(f"{folder} holds no tracks of a sayseg run")
    videos = (_video(results, name, step) for name in names)
    if format in ("coco", "ytvis"):
        write_json(to, {"info": {}, "categories": _CATEGORIES, **(_coco if format == "coco" else _ytvis)(videos)})
        return
    for video in videos:
        for id_, track in video.tracks.items():
            if format == "png":
                write_masks(to / video.name / id_, track, video.frames)
            else:
                mattes = (track.pixels(index) * np.uint8(255) for index in range(track.length))
                write_movie(
                    to / video.name / f"{id_}.mov", mattes, track.size, video.times, prores(track.size[1]), None
                )


def _video(results: Results, name: str, step: str | None) -> _Video:
    document = results.document(name) or {}
    return _Video(
        name, document["frames"], document["times"], results.tracks(name, step), results.videos[name]["queries"]
    )


def _coco(videos: Iterator[_Video]) -> dict[str, Any]:
    images: list[Any] = []
    annotations: list[Any] = []
    for video in videos:
        for index, frame in enumerate(video.frames):
            images.append({"id": len(images) + 1, "file_name": f"{video.name}/{frame}", **video.size})
            for id_, track in video.tracks.items():
                if (mask := track.masks.get(index)) and mask.area:
                    place = {"id": len(annotations) + 1, "image_id": len(images), "score": mask.confidence}
                    annotations.append(place | video.about(id_) | _described(mask))
    return {"images": images, "annotations": annotations}


def _ytvis(videos: Iterator[_Video]) -> dict[str, Any]:
    listed: list[Any] = []
    annotations: list[Any] = []
    for video in videos:
        names = [f"{video.name}/{frame}" for frame in video.frames]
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
