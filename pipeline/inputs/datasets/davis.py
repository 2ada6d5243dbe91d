"""DAVIS 2017 as it is downloaded, with Ref-DAVIS17's sentences if they are beside it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from sayseg.errors import UsageError
from sayseg.eval.metrics import VOID
from sayseg.pipeline.inputs.datasets.dataset import Dataset, Expression, VideoEntry
from sayseg.pipeline.inputs.datasets.frame_folders import FrameFolderDataset, folders, on_disk
from sayseg.stages.mask_files import pictures_in
from sayseg.stages.mask_pictures import read_labels

# In ReferFormer's order of the four annotators.
_SENTENCES = [f"Davis17_annot{person}{scope}.txt" for person in (1, 2) for scope in ("", "_full_video")]
_MISSPELT = {"clasic-car": "classic-car", "dog-scale": "dogs-scale", "motor-bike": "motorbike"}


def splits(root: Path) -> dict[str, Callable[[], Dataset]]:
    listings = [*sorted(root.glob("ImageSets/2017/*.txt")), *sorted(root.glob("DAVIS/ImageSets/2017/*.txt"))]
    return {file.stem: partial(_open, file) for file in listings if file.stat().st_size}


def _open(listing: Path) -> Dataset:
    home = listing.absolute().parents[2]
    pictures, annotations = home / "JPEGImages/480p", home / "Annotations/480p"
    names = listing.read_text(encoding="utf-8-sig").split()
    places = [folder for near in (home, home.parent) for folder in (near, *sorted(near.glob("*/")))]
    if not (texts := next((folder for folder in places if (folder / _SENTENCES[0]).is_file()), None)):
        listed = {name: _objects(annotations / name) for name in names}
        videos = on_disk(listed, folders(pictures), listing, pictures)
        return FrameFolderDataset(videos, "davis-semi", ["davis"], pictures, annotations)
    said: dict[str, list[Expression]] = defaultdict(list)
    for name in _SENTENCES:
        for video, expression in _read(texts / name):
            said[video].append(expression)
    # Sorting is stable, so an id is 4 x the object's index + the annotator's.
    ordered = {name: sorted(said[name], key=lambda expression: int(str(expression.obj_id))) for name in names}
    listed = {name: VideoEntry(expressions={str(n): e for n, e in enumerate(each)}) for name, each in ordered.items()}
    if (unsupervised := home / "Annotations_unsupervised/480p").is_dir():  # what the published scores use
        annotations = unsupervised
    videos = on_disk(listed, folders(pictures), listing, pictures)
    return FrameFolderDataset(videos, "davis-unsupervised", ["davis"], pictures, annotations)


def _read(file: Path) -> Iterator[tuple[str, Expression]]:
    if not file.is_file():
        raise UsageError(f"Ref-DAVIS17 has four files of sentences, and {file} is missing")
    for number, line in enumerate(file.read_text("latin-1" if "annot2" in file.name else "utf-8-sig").splitlines(), 1):
        if found := re.fullmatch(r'(\S+)\s+(\d+)\s+"?(.*?)"?', line.strip()):
            yield _MISSPELT.get(found[1], found[1]), Expression(exp=found[3], obj_id=found[2])
        elif line.strip():
            raise UsageError(f'line {number} of {file} is not like: video 1 "a sentence"')


def _objects(annotations: Path) -> VideoEntry:
    """With no sentences, each object of the first frame is an expression, named by its number."""
    first = pictures_in(annotations)[:1]
    numbers = [str(n) for file in first for n in np.unique(read_labels(file)) if n not in (0, VOID)]
    return VideoEntry(expressions={number: Expression(exp=None, obj_id=number) for number in numbers})
