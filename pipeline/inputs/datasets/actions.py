"""A2D-Sentences and JHMDB-Sentences (Gavrilyuk et al. 2018). Their frames count from 1."""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from sayseg.errors import InputError, UsageError
from sayseg.pipeline.files import read_json
from sayseg.pipeline.inputs.datasets.dataset import Dataset, Expression, Truth, Truths, VideoEntry
from sayseg.pipeline.inputs.datasets.frame_folders import frame_files, on_disk
from sayseg.pipeline.video.movie import Movie
from sayseg.pipeline.video.pictures import FrameFiles
from sayseg.stages.step import Cache
from sayseg.stages.video import Video

_A2D_SPLITS = {"train": "0", "test": "1"}


def splits(root: Path) -> dict[str, Callable[[], Dataset]]:
    if (root / "jhmdb_annotation.txt").is_file():
        return {"test": partial(_jhmdb, root)}
    if (root / "text_annotations/a2d_annotation.txt").is_file():
        return {name: partial(_a2d, root, flag) for name, flag in _A2D_SPLITS.items()}
    return {}


@dataclass(frozen=True)
class A2d(Dataset):
    root: Path

    def open(self, video: str, cache: Cache) -> Video:
        return Movie(video, self.video_path(video), cache)

    def video_path(self, video: str) -> Path:
        return self.root / "Release/clips320H" / f"{video}.mp4"

    def annotations_path(self, video: str) -> Path:
        return self.root / "text_annotations/a2d_annotation_with_instances" / video

    def truths(self, video: str) -> Truths:
        home = self.annotations_path(video)
        if not (files := sorted(home.glob("[0-9]*.h5"))):
            raise UsageError(f"there is no truth to score against: {home} holds no annotation")
        return {f"{int(file.stem) - 1:05d}": partial(self._truth, video, file) for file in files}

    def _truth(self, video: str, file: Path) -> Truth:
        """An expression is scored only on the frames that annotate its object."""
        import h5py

        try:
            with h5py.File(file) as stored:
                instances, masks = np.ravel(stored["instance"]), np.asarray(stored["reMask"])
        except (OSError, KeyError) as error:
            raise InputError(f"{file} cannot be read as an annotation: {error}") from error
        masks = masks.reshape(-1, *masks.shape[-2:])
        by_object = {str(int(number)): mask.T > 0 for number, mask in zip(instances, masks, strict=False)}
        said = self.videos[video].expressions
        return Truth({id_: by_object[str(e.obj_id)] for id_, e in said.items() if str(e.obj_id) in by_object})


@dataclass(frozen=True)
class Jhmdb(Dataset):
    homes: Mapping[str, Path]
    sampled: Mapping[str, set[str]] | None
    """The frames that published scores use, if their list is there."""

    def open(self, video: str, cache: Cache) -> Video:
        return FrameFiles(video, frame_files(self.homes[video], None), cache)

    def video_path(self, video: str) -> Path:
        return self.homes[video]

    def annotations_path(self, video: str) -> Path:
        home = self.homes[video]
        return home.parents[2] / "puppet_mask" / home.parent.name / video / "puppet_mask.mat"

    def truths(self, video: str) -> Truths:
        from scipy.io import loadmat

        home = self.homes[video]
        if not (file := self.annotations_path(video)).is_file():
            raise UsageError(f"there is no truth to score against: {file} does not exist")
        masks = np.atleast_3d(loadmat(file)["part_mask"]).transpose(2, 0, 1) > 0
        ids = self.videos[video].expressions
        return {
            frame.stem: partial(Truth, dict.fromkeys(ids, mask))
            for frame, mask in zip(frame_files(home, None), masks, strict=False)  # the last frames may have no mask
            if self.sampled is None or frame.stem in self.sampled[video]
        }


def _a2d(root: Path, flag: str) -> Dataset:
    listing, clips = root / "Release/videoset.csv", root / "Release/clips320H"
    missed = {row[0] for file in root.glob("text_annotations/a2d_missed_videos.txt") for row in _rows(file, 1)}
    chosen = {row[0] for row in _rows(listing, 9) if row[8].strip() == flag} - missed
    said: dict[str, dict[str, Expression]] = defaultdict(dict)
    for video, instance, *words in _rows(root / "text_annotations/a2d_annotation.txt", 3):
        if video in chosen and instance.isdecimal():  # one row's instance is "1 (copy)"
            earlier = sum(expression.obj_id == instance for expression in said[video].values())
            id_ = f"{instance}-{earlier + 1}" if earlier else instance
            said[video][id_] = Expression(exp=",".join(words), obj_id=instance)
    listed = {video: VideoEntry(expressions=expressions) for video, expressions in said.items()}
    return A2d(on_disk(listed, {file.stem for file in clips.glob("*.mp4")}, listing, clips), "a2d", [], root)


def _jhmdb(root: Path) -> Dataset:
    listing, homes = root / "jhmdb_annotation.txt", {home.name: home for home in root.glob("Rename_Images/*/*/")}
    sentences = {video: ",".join(words) for video, *words in [*_rows(listing, 2)][1:]}
    listed = {name: VideoEntry(expressions={"0": Expression(exp=text, obj_id="1")}) for name, text in sentences.items()}
    sampled: dict[str, set[str]] | None = None
    if (samples := root / "jhmdb_sentences_samples_metadata.json").is_file():
        sampled = defaultdict(set)
        for video, frame, *_ in read_json(samples, list[tuple[str, str, str, int, str]]):
            sampled[video].add(Path(frame).stem)
    return Jhmdb(on_disk(listed, homes, listing, root / "Rename_Images"), "a2d", [], homes, sampled)


def _rows(file: Path, columns: int) -> Iterator[list[str]]:
    with file.open(encoding="utf-8-sig", newline="") as stream:
        for row in filter(None, table := csv.reader(stream)):
            if len(row) < columns:
                raise UsageError(f"line {table.line_num} of {file} has fewer than {columns} columns")
            yield row
