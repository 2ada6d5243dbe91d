"""Data sets whose videos are folders of frames, and whose annotations are pictures of object numbers."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from sayseg.errors import InputError, UsageError
from sayseg.pipeline.files import visible
from sayseg.pipeline.inputs.datasets.dataset import Dataset, Truth, Truths, VideoEntry
from sayseg.pipeline.video.pictures import FrameFiles, size_of
from sayseg.stages.mask import Pixels
from sayseg.stages.mask_pictures import read_labels
from sayseg.stages.picture_files import PICTURES
from sayseg.stages.step import Cache
from sayseg.stages.video import Video

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FrameFolderDataset(Dataset):
    pictures: Path
    annotations: Path
    """Each holds a folder for each video."""

    def open(self, video: str, cache: Cache) -> Video:
        return FrameFiles(video, self._files(video), cache)

    def video_path(self, video: str) -> Path:
        return self.pictures / video

    def annotations_path(self, video: str) -> Path:
        return self.annotations / video

    def frames_and_size(self, video: str) -> tuple[Sequence[str], tuple[int, int]]:
        files = self._files(video)
        return [file.stem for file in files], size_of(files[0])

    def truths(self, video: str) -> Truths:
        entry, home = self.videos[video], self.annotations_path(video)
        if not (present := [file.stem for file in visible(home) if file.suffix == ".png"] if home.is_dir() else []):
            raise UsageError(f"there is no truth to score against: {home} holds no annotation")
        objects = {}
        for id_, expression in entry.expressions.items():
            if expression.objects is None or not all(name.isdecimal() for name in expression.objects):
                raise UsageError(f"expression {id_} of {video} has no numeric obj_id, so its truth is unknown")
            objects[id_] = tuple(map(int, expression.objects))
        return {frame: partial(_truth, home / f"{frame}.png", objects) for frame in entry.frames or present}

    def _files(self, video: str) -> list[Path]:
        return frame_files(self.video_path(video), self.videos[video].frames)


def frame_files(folder: Path, frames: Sequence[str] | None) -> list[Path]:
    """Return the frames that a data set lists, or all in the folder if it lists none."""
    entries = visible(folder) if folder.is_dir() else []
    files = {file.stem: file for file in entries if file.suffix.lower() in PICTURES}
    if missing := [frame for frame in frames or () if frame not in files]:
        raise InputError(f"{folder} lacks {len(missing)} of its listed frames, such as {missing[0]}")
    if not files:
        raise InputError(f"{folder} holds no frames")
    return [files[frame] for frame in frames or files]


def on_disk(
    listed: Mapping[str, VideoEntry], present: Collection[str], listing: Path, home: Path
) -> dict[str, VideoEntry]:
    if not (videos := {name: entry for name, entry in listed.items() if name in present}):
        raise UsageError(f"none of the videos that {listing} lists is in {home}")
    if len(videos) < len(listed):
        log.warning(
            "left out %d of the %d listed videos: they are not in %s", len(listed) - len(videos), len(listed), home
        )
    return videos


def folders(*homes: Path) -> set[str]:
    return {inner.name for home in homes for inner in home.glob("*/")}


def _truth(file: Path, objects: Mapping[str, tuple[int, ...]]) -> Truth:
    labels = read_labels(file)

    @cache
    def mask(numbers: tuple[int, ...]) -> Pixels:
        return labels == numbers[0] if len(numbers) == 1 else np.isin(labels, numbers)

    return Truth({id_: mask(numbers) for id_, numbers in objects.items()}, labels)
