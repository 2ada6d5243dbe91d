"""Scoring a folder of masks against a data set's annotations."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sayseg.errors import InputError, UsageError
from sayseg.eval.protocols import Score, Scores, by_expression, score_frames
from sayseg.pipeline.dataset import Dataset
from sayseg.pipeline.files import visible
from sayseg.stages.mask import Pixels
from sayseg.stages.mask_files import mask_files, opened, read_mask


@dataclass(frozen=True)
class _Expression:
    objects: Sequence[int]
    files: Sequence[tuple[Path, Path]]
    """Each frame's prediction and annotation."""

    def score(self) -> Score:
        return score_frames(self._pairs())

    def _pairs(self) -> Iterator[tuple[Pixels, Pixels]]:
        for prediction, annotation in self.files:
            with opened(annotation) as image:
                labels = np.asarray(image)
            if labels.ndim != 2:
                raise InputError(f"{annotation} is a colour picture, and annotations must hold object numbers")
            truth = np.zeros(labels.shape, bool)
            for number in self.objects:
                truth |= labels == number
            yield read_mask(prediction, (labels.shape[0], labels.shape[1])), truth


def score(folder: str | Path, truth: str | Path, *, protocol: str = "expression", split: str | None = None) -> Scores:
    """Score ``folder/masks/<video>/<id>/<frame>.png``. A missing mask is an error, never skipped."""
    if protocol != "expression":
        raise UsageError(f"unknown protocol {protocol!r}: choose expression")
    if not (masks := Path(folder) / "masks").is_dir():
        raise UsageError(f"{folder} has no masks folder")
    if (dataset := Dataset.find(Path(truth), split)) is None:
        raise UsageError(f"{truth} is not a data set: it has no meta_expressions file")
    expressions = _expressions(masks, dataset)
    with ThreadPoolExecutor() as pool:  # decoding and morphology both release the interpreter
        return by_expression(dict(zip(expressions, pool.map(_Expression.score, expressions.values()), strict=True)))


def _expressions(masks: Path, dataset: Dataset) -> dict[tuple[str, str], _Expression]:
    expressions = {}
    missing: list[Path] = []
    for video, entry in dataset.videos.items():
        if not (home := dataset.folder / "Annotations" / video).is_dir():
            raise UsageError(f"there is no truth to score against: {home} does not exist")
        frames = entry.frames or [file.stem for file in visible(home) if file.suffix == ".png"]
        if not frames:
            raise UsageError(f"there is no truth to score against: {home} is empty")
        for id_, expression in entry.expressions.items():
            if expression.objects is None or not all(name.isdecimal() for name in expression.objects):
                raise UsageError(f"expression {id_} of {video} has no numeric obj_id, so its truth is unknown")
            found = mask_files(masks / video / id_, frames)
            missing += [masks / video / id_ / f"{frame}.png" for n, frame in enumerate(frames) if n not in found]
            files = [(file, home / f"{frames[n]}.png") for n, file in found.items()]
            expressions[video, id_] = _Expression([*map(int, expression.objects)], files)
    if missing:
        raise InputError(f"{len(missing)} masks are missing, such as {missing[0]}")
    if not expressions:
        raise UsageError("the data set has no expressions")
    return expressions
