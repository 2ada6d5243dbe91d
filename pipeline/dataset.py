"""Data sets laid out like Ref-YouTube-VOS."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, ValidationError

from sayseg.errors import UsageError
from sayseg.pipeline.files import explain
from sayseg.pipeline.sources import Job, listed_frames
from sayseg.stages.mask import Pixels
from sayseg.stages.mask_files import opened
from sayseg.stages.query import Query, require_plain_name
from sayseg.stages.step import Memory
from sayseg.stages.video import Video

_META = "meta_expressions*.json"

log = logging.getLogger(__name__)


class Expression(BaseModel, coerce_numbers_to_str=True):
    exp: str
    obj_id: str | list[str] | None = None

    @property
    def objects(self) -> list[str] | None:
        """The annotation's palette indices that the expression means, if the data set says."""
        return [self.obj_id] if isinstance(self.obj_id, str) else self.obj_id


class Entry(BaseModel):
    expressions: dict[str, Expression]
    frames: list[str] | None = None


class _Meta(BaseModel):
    videos: dict[str, Entry]


@dataclass(frozen=True)
class Dataset:
    folder: Path
    """Holds ``JPEGImages`` and perhaps ``Annotations``."""
    videos: Mapping[str, Entry]
    """Those of the listed videos that are on disk."""

    @classmethod
    def find(cls, root: Path, split: str | None = None) -> Self | None:
        """Open the data set at its root or at one split's folder. Return None if there is none."""
        if not (splits := _splits(root)):
            return None
        if split not in splits and (split is not None or len(splits) > 1):
            raise UsageError(f"choose one of {root}'s splits with --split: {', '.join(splits)}")
        folder, meta = splits[split or next(iter(splits))]
        try:
            listed = _Meta.model_validate(json.loads(meta.read_bytes())).videos
        except ValidationError as error:
            raise UsageError(f"{meta}: {explain(error)}") from error
        except ValueError as error:
            raise UsageError(f"{meta} is not JSON: {error}") from error
        for name, entry in listed.items():
            require_plain_name(name, "video name")
            for id_ in entry.expressions:
                require_plain_name(id_, "query id")
        homes = folder / "JPEGImages", folder / "Annotations"
        videos = {name: entry for name, entry in listed.items() if any((home / name).is_dir() for home in homes)}
        if not videos:
            raise UsageError(f"none of the videos that {meta} lists is in {homes[0]}")
        if len(videos) < len(listed):
            log.warning(
                "left out %d of the %d listed videos: they have no folder", len(listed) - len(videos), len(listed)
            )
        return cls(folder, videos)

    @classmethod
    def at(cls, root: Path, split: str | None = None) -> Self:
        if (dataset := cls.find(root, split)) is None:
            raise UsageError(f"{root} is not a data set: it has no meta_expressions file")
        return dataset

    def open(self, video: str, memory: Memory) -> Video:
        return listed_frames(video, self.folder / "JPEGImages" / video, self.videos[video].frames, memory)

    def truth(self, video: str, id_: str, frame: str) -> Pixels:
        with opened(self.folder / "Annotations" / video / f"{frame}.png") as image:
            return np.isin(np.asarray(image), [*map(int, self.videos[video].expressions[id_].objects or ())])

    def jobs(self, same_target: bool = False) -> list[Job]:
        """With ``same_target``, the expressions that have one ``obj_id`` are declared to share a target."""
        return [
            Job(
                name,
                partial(self.open, name),
                [
                    Query(id_, said.exp, target=_target(said) if same_target else None)
                    for id_, said in entry.expressions.items()
                ],
            )
            for name, entry in self.videos.items()
        ]


def _target(expression: Expression) -> str:
    if expression.objects is None:
        raise UsageError("--same-target groups a data set's expressions by obj_id, which this one does not give")
    return "obj_id " + ",".join(sorted(expression.objects))


def _splits(root: Path) -> dict[str, tuple[Path, Path]]:
    """Return each split's folder and expressions file. Of several versions of that file, the latest is taken."""
    if not root.is_dir():
        return {}
    whole = root.resolve()
    if own := [*sorted(root.glob(_META)), *sorted(whole.parent.joinpath("meta_expressions", whole.name).glob(_META))]:
        return {whole.name: (root, own[-1])}
    files = sorted(root.glob(f"meta_expressions/*/{_META}"))
    listed = {file.parent.name: (root / file.parent.name, file) for file in files}
    beside = sorted(root.glob(f"*/{_META}"))
    listed |= {file.parent.name: (file.parent, file) for file in beside if (file.parent / "JPEGImages").is_dir()}
    # The expressions of every split come in one download, and the frames in one download each.
    return {name: split for name, split in listed.items() if split[0].is_dir()} or listed
