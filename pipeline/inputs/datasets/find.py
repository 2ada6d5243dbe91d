"""Telling which data set a folder holds."""

from pathlib import Path

from sayseg.errors import UsageError
from sayseg.pipeline.inputs.datasets import actions, davis, youtube
from sayseg.pipeline.inputs.datasets.dataset import Dataset


def find_dataset(root: Path, split: str | None = None) -> Dataset | None:
    if not root.is_dir() or not (splits := youtube.splits(root) or davis.splits(root) or actions.splits(root)):
        return None
    if split not in splits and (split is not None or len(splits) > 1):
        raise UsageError(f"choose one of {root}'s splits with --split: {', '.join(splits)}")
    try:
        return splits[split or next(iter(splits))]()
    except UnicodeError as error:
        raise UsageError(f"a list in {root} is not in the encoding that it was released in: {error}") from error


def open_dataset(root: str | Path, split: str | None = None) -> Dataset:
    if (dataset := find_dataset(Path(root), split)) is None:
        raise UsageError(
            f"{root} is not a data set: it has no meta_expressions file, nor DAVIS's, A2D's or JHMDB's lists"
        )
    return dataset
