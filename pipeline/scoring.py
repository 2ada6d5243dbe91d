"""Scoring predictions against a data set's annotations."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from sayseg.errors import InputError, UsageError
from sayseg.eval.metrics import VOID, Bytes, Comparison, Pixels, Shape
from sayseg.eval.protocols import PROTOCOLS, Protocol, Series, best_assignment, summarised
from sayseg.eval.scores import Scores
from sayseg.pipeline.datasets.dataset import Dataset, Truth, Truths, annotators
from sayseg.pipeline.datasets.find import open_dataset
from sayseg.pipeline.outputs.layout import is_output
from sayseg.pipeline.predictions import Masks, Predictions, merged, predictions_in, results_for
from sayseg.stages.mask_pictures import read_labels

_MOST_PROPOSALS = 20  # the DAVIS toolkit's


def score(
    folder: str | Path,
    truth: str | Path,
    *,
    protocol: str | None = None,
    split: str | None = None,
    step: str | None = None,
    mixed: bool = False,
) -> Scores:
    """Score a folder's masks, or a cached step's, by the data set's own protocol. A missing mask is an error."""
    dataset, folder = open_dataset(truth, split), Path(folder)
    scorer = Scorer(dataset, protocol)
    if step is None and not (folder / "masks").is_dir() and not is_output(folder):
        return scorer.score(folder)
    results = results_for(dataset, folder, mixed=mixed)
    with results.undisturbed():
        return scorer.score(predictions_in(results, step, mixed))


class Scorer:
    def __init__(self, dataset: Dataset, protocol: str | None) -> None:
        self._dataset, self._name = dataset, protocol or dataset.protocol
        if self._name not in PROTOCOLS:
            raise UsageError(f"unknown protocol {protocol!r}: choose {', '.join(PROTOCOLS)}")
        self._protocol = PROTOCOLS[self._name]

    def score(self, predictions: Predictions | Path) -> Scores:
        """A path holds pictures of object numbers, as ``<video>/`` or ``anno_<k>/<video>/``."""
        if isinstance(predictions, Path) and not self._protocol.by_annotator:
            raise UsageError(f"{predictions} has no masks folder")
        # Decoding and morphology both release the interpreter.
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            series = [one for video in self._dataset.videos for one in self._video(video, predictions, pool)]
        if not series:
            raise UsageError("the data set has no annotated expressions")
        return summarised(self._name, series)

    def _video(self, video: str, predictions: Predictions | Path, pool: Executor) -> Iterator[Series]:
        entry, truths = self._dataset.videos[video], self._dataset.truths(video)
        annotated = truths
        if self._protocol.inner:
            truths = dict([*truths.items()][1:-1])
        if not truths or not entry.expressions:
            return
        masks = {} if isinstance(predictions, Path) else predictions(video, [*entry.expressions], [*annotated])
        if missing := [f"{video}/{id_}/{frame}.png" for id_ in masks for frame in truths if frame not in masks[id_]]:
            raise InputError(f"{len(missing)} masks of {video} are missing, such as {missing[0]}")
        if not self._protocol.by_annotator:
            yield from _by_expression(video, truths, masks, pool)
            return
        if not (people := annotators(entry)):
            raise UsageError(
                f"{self._name} needs as many expressions for each object of {video}: use --protocol expression"
            )
        homes = [predictions / f"anno_{k}" for k in range(len(people))] if isinstance(predictions, Path) else []
        if isinstance(predictions, Path) and not homes[0].is_dir():
            people, homes = people[:1], [predictions]
        sheets = [_Sheet(ids, masks, homes[k] / video if homes else None) for k, ids in enumerate(people)]
        objects = _scored_objects(next(iter(annotated.values()))(), [*people[0]])
        frames = list(pool.map(partial(_compare_objects, sheets, objects, self._protocol), truths, truths.values()))
        for k, ids in enumerate(people):
            paired = _paired([frame[k] for frame in frames], objects, self._protocol.matched)
            for number, each in zip(objects, paired, strict=True):
                yield Series(video, ids.get(number, f"object {number} of annotator {k}"), each, k)


def _scored_objects(first: Truth, described: Sequence[int]) -> Sequence[int]:
    """The DAVIS toolkit scores the numbers from 1 to the highest on the first frame, described or not."""
    if first.labels is None or not (highest := int(first.labels[first.labels != VOID].max(initial=0))):
        return described
    return range(1, highest + 1)


def _by_expression(video: str, truths: Truths, masks: Masks, pool: Executor) -> Iterator[Series]:
    def compare(frame: str) -> dict[str, Comparison]:
        wanted = truths[frame]().masks
        shapes = {key: Shape(mask) for key, mask in {id(mask): mask for mask in wanted.values()}.items()}
        return {
            id_: Shape(masks[id_][frame].read(true.shape), masks[id_][frame].confidence).compared(shapes[id(true)])
            for id_, true in wanted.items()
        }

    frames = defaultdict(list)
    for comparisons in pool.map(compare, truths):
        for id_, comparison in comparisons.items():
            frames[id_].append(comparison)
    return (Series(video, id_, each) for id_, each in frames.items())


@dataclass(frozen=True)
class _Sheet:
    """One annotator's predictions for a video."""

    ids: Mapping[int, str]
    masks: Masks
    folder: Path | None

    def labels(self, frame: str, size: tuple[int, int]) -> Bytes:
        if self.folder is None:
            return merged({number: self.masks[id_][frame].read(size) for number, id_ in self.ids.items()})
        labels = read_labels(file := self.folder / f"{frame}.png", size)
        if labels.max() > max(_MOST_PROPOSALS, *self.ids):
            raise InputError(f"{file} holds the value {labels.max()}, which is no object's number")
        return labels


_Table = dict[tuple[int, int], Comparison]
"""By true object and proposal. Proposal 0 is the empty mask."""


def _compare_objects(
    sheets: Sequence[_Sheet], objects: Sequence[int], protocol: Protocol, frame: str, read: Callable[[], Truth]
) -> list[_Table]:
    truth = read()
    counted = truth.labels != VOID if protocol.matched and truth.labels is not None else None

    def shape(mask: Pixels) -> Shape:
        return Shape(mask if counted is None else mask & counted)

    ids = sheets[0].ids
    true = {n: shape(truth.masks[ids[n]] if n in ids else np.asarray(truth.labels) == n) for n in objects}
    size, tables = next(iter(truth.masks.values())).shape, []
    for sheet in sheets:
        labels = sheet.labels(frame, size)
        numbers = range(1, labels.max() + 1) if protocol.matched else true
        proposals = {0: Shape(np.zeros((1, 1), bool))} | {number: shape(labels == number) for number in numbers}
        pairs = product(true, proposals) if protocol.matched else zip(true, true, strict=True)
        tables.append({(t, p): proposals[p].compared(true[t]) for t, p in pairs})
    return tables


def _paired(frames: Sequence[_Table], objects: Sequence[int], matched: bool) -> list[Sequence[Comparison]]:
    if not matched:
        return [[frame[number, number] for frame in frames] for number in objects]
    proposals = range(1, 1 + max(len(objects), *(proposal for frame in frames for _, proposal in frame)))
    return best_assignment([[[f.get((t, p), f[t, 0]) for f in frames] for p in proposals] for t in objects])
