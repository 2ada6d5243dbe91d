"""A run's objects as COCO, YouTube-VIS and MOTChallenge annotations. Each is written as soon as it is made."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sayseg.pipeline.outputs.records import VideoRecord
from sayseg.pipeline.outputs.tracks_file import TracksFile
from sayseg.stages.mask import Mask
from sayseg.stages.track import Instance, Track

Json = dict[str, Any]

_PLURALS = {"segmentation": "segmentations", "bbox": "bboxes", "area": "areas"}


@dataclass(frozen=True)
class ExportedVideo:
    name: str
    record: VideoRecord
    final: TracksFile
    tracks: dict[str, Track]
    """Those of the exported step, by query id."""

    @property
    def size(self) -> dict[str, int]:
        return dict(zip(("height", "width"), next(iter(self.tracks.values())).size, strict=True))

    @property
    def file_names(self) -> list[str]:
        return [f"{self.name}/{frame}.jpg" for frame in self.final.frames]

    def objects(self) -> Iterator[tuple[str, Instance]]:
        """Yield each object with the id of its query."""
        return ((id_, each) for id_, track in self.tracks.items() for each in track.objects)

    def about(self, id_: str, instance: Instance) -> Json:
        query = self.record.queries[id_]
        return {"query_id": id_, "object_id": instance.id, "expression": query.text or query.heard}


def write_coco(file: Path, videos: Iterable[ExportedVideo]) -> None:
    images: list[Json] = []

    def annotations() -> Iterator[tuple[str, Json]]:
        for video in videos:
            for index, name in enumerate(video.file_names):
                images.append({"id": len(images) + 1, "file_name": name, **video.size})
                for id_, each in video.objects():
                    if mask := _visible(each, index):
                        place = {"image_id": len(images), "score": mask.confidence}
                        yield each.label, place | video.about(id_, each) | _described(mask)

    _write_document(file, annotations(), {"images": images})


def write_ytvis(file: Path, videos: Iterable[ExportedVideo]) -> None:
    listed: list[Json] = []

    def annotations() -> Iterator[tuple[str, Json]]:
        for video in videos:
            names = video.file_names
            listed.append({"id": len(listed) + 1, "length": len(names), "file_names": names, **video.size})
            for id_, each in video.objects():
                masks = [_described(mask) if (mask := _visible(each, index)) else {} for index in range(len(names))]
                lists = {plural: [mask.get(key) for mask in masks] for key, plural in _PLURALS.items()}
                place = {"video_id": len(listed), "score": video.tracks[id_].confidence, **video.size}
                yield each.label, place | video.about(id_, each) | lists

    _write_document(file, annotations(), {"videos": listed})


def write_mot(to: Path, video: ExportedVideo) -> None:
    (to / video.name).mkdir(parents=True, exist_ok=True)
    for id_, track in video.tracks.items():
        with (to / video.name / f"{id_}.txt").open("w", encoding="ascii", newline="\n") as stream:
            stream.writelines(_mot_lines(track))


def _mot_lines(track: Track) -> Iterator[str]:
    """MOTChallenge counts frames and pixels from 1. Its last three columns are for a position in 3D."""
    for index in range(track.length):
        for each in track.objects:
            if mask := _visible(each, index):
                left, top, width, height = _bbox(mask)
                yield f"{index + 1},{each.id},{left + 1},{top + 1},{width},{height},{mask.confidence:.6f},-1,-1,-1\n"


def _write_document(file: Path, labelled: Iterable[tuple[str, Json]], lists: Json) -> None:
    """Write the annotations, with a category for each label. ``lists`` come last, as they grow meanwhile."""
    category_ids: dict[str, int] = {}
    with file.open("w", encoding="ascii") as stream:
        stream.write('{"info": {}, "annotations": [')
        for number, (label, annotation) in enumerate(labelled, 1):
            category_id = category_ids.setdefault(label, len(category_ids) + 1)
            text = json.dumps({"id": number, "category_id": category_id, "iscrowd": 0, **annotation})
            stream.write(text if number == 1 else f", {text}")
        categories = [{"id": id_, "name": label} for label, id_ in category_ids.items()]
        stream.write("], " + json.dumps({"categories": categories, **lists}).removeprefix("{") + "\n")


def _visible(instance: Instance, index: int) -> Mask | None:
    return mask if (mask := instance.masks.get(index)) and mask.area else None


def _bbox(mask: Mask) -> list[int]:
    left, top, right, bottom = mask.box
    return [left, top, right - left, bottom - top]


def _described(mask: Mask) -> Json:
    return {"segmentation": {"size": list(mask.size), "counts": mask.counts}, "bbox": _bbox(mask), "area": mask.area}
