"""Data sets with a meta_expressions file: Ref-YouTube-VOS, AVOS, MeViS, and Ref-DAVIS17 as ReferFormer converts it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as coco
from pydantic import BaseModel

from sayseg.errors import UsageError
from sayseg.pipeline.files import read_json
from sayseg.pipeline.inputs.datasets.dataset import Dataset, Truth, Truths, VideoEntry, annotators
from sayseg.pipeline.inputs.datasets.frame_folders import FrameFolderDataset, folders, on_disk

_META = "meta_expressions*.json"
_ANNOTATORS = 4


class _Meta(BaseModel):
    videos: dict[str, VideoEntry]


class _Clip(BaseModel):
    file_names: list[str]


class _AvosSplit(BaseModel):
    videos: list[_Clip]


def splits(root: Path) -> dict[str, Callable[[], Dataset]]:
    """Open at the root or at one split's folder. Of several versions of the expressions, the latest is taken."""
    whole = root.resolve()
    if own := [*sorted(root.glob(_META)), *sorted(whole.parent.joinpath("meta_expressions", whole.name).glob(_META))]:
        return {whole.name: partial(_open, root, own[-1])}
    apart = sorted(root.glob(f"meta_expressions/*/{_META}"))
    listed = {file.parent.name: (root / file.parent.name, file) for file in apart}
    beside = sorted(root.glob(f"*/{_META}"))
    listed |= {file.parent.name: (file.parent, file) for file in beside if (file.parent / "JPEGImages").is_dir()}
    # The expressions of every split come in one download, and the frames in one download each.
    listed = {name: split for name, split in listed.items() if split[0].is_dir()} or listed
    found: dict[str, Callable[[], Dataset]] = {name: partial(_open, *split) for name, split in listed.items()}
    for file in sorted(root.glob("ann/instances_*_sub.json")) if "train" in listed else ():
        found[f"avos-{file.stem.split('_')[1]}"] = partial(_open, *listed["train"], file)
    return found


def _open(folder: Path, meta: Path, avos: Path | None = None) -> Dataset:
    listed, homes = read_json(meta, _Meta).videos, (folder / "JPEGImages", folder / "Annotations")
    if avos:
        clips = read_json(avos, _AvosSplit).videos
        chosen = {clip.file_names[0].partition("/")[0] for clip in clips if clip.file_names}
        listed = {name: entry for name, entry in listed.items() if name in chosen}
    videos = on_disk(listed, folders(*homes), avos or meta, homes[0])
    expressions = [expression for entry in videos.values() for expression in entry.expressions.values()]
    if any(expression.anno_id is not None for expression in expressions):
        absences = "v2" in meta.name or any(expression.anno_id == [] for expression in expressions)
        return Mevis(videos, "mevis-v2" if absences else "expression", ["mevis"], *homes)
    if avos:
        return FrameFolderDataset(videos, "avos", [], *homes)
    if all(len(annotators(entry) or ()) == _ANNOTATORS for entry in videos.values()):
        return FrameFolderDataset(videos, "davis-unsupervised", ["davis", "ytvos"], *homes)
    return FrameFolderDataset(videos, "expression", ["mevis" if meta.parent.samefile(folder) else "ytvos"], *homes)


@dataclass(frozen=True)
class Mevis(FrameFolderDataset):
    def annotations_path(self, video: str = "") -> Path:
        return self.pictures.with_name("mask_dict.json")

    def truths(self, video: str) -> Truths:
        frames, size = self.frames_and_size(video)
        wanted = {id_: expression.anno_id or [] for id_, expression in self.videos[video].expressions.items()}
        for key in {key for keys in wanted.values() for key in keys}:
            if len(self._masks.get(key, ())) < len(frames):
                raise UsageError(f"mask_dict.json lacks frames of annotation {key}, which {video} needs")
        return {frame: partial(self._truth, wanted, index, size) for index, frame in enumerate(frames)}

    @cached_property
    def _masks(self) -> dict[str, list[Any]]:
        if not (file := self.annotations_path()).is_file():
            raise UsageError(f"there is no truth to score against: {file} does not exist")
        return read_json(file, dict[str, list[Any]])

    def _truth(self, wanted: Mapping[str, Sequence[str]], index: int, size: tuple[int, int]) -> Truth:
        masks = {}
        for keys in {tuple(keys) for keys in wanted.values()}:
            parts = [part for key in keys if (part := self._masks[key][index])]
            masks[keys] = coco.decode(coco.merge(parts)).view(bool) if parts else np.zeros(size, bool)
        return Truth({id_: masks[tuple(keys)] for id_, keys in wanted.items()})
