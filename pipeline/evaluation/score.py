"""Scoring predictions against a data set's annotations."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from sayseg.errors import InputError, UsageError
from sayseg.eval.frames import compare_frames
from sayseg.eval.metrics import VOID, Bytes, Comparison, Pixels
from sayseg.eval.protocols import PROTOCOLS, Series, best_assignment, summarised
from sayseg.eval.scores import Scores
from sayseg.pipeline.evaluation.predictions import Masks, Predictions, merged, predictions_in, results_for
from sayseg.pipeline.inputs.datasets.dataset import Dataset, Truth, Truths, annotators
from sayseg.pipeline.inputs.datasets.find import open_dataset
from sayseg.pipeline.outputs.layout import is_output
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
        series = [one for video in self._dataset.videos for one in self._video(video, predictions)]
        if not series:
            raise UsageError("the data set has no annotated expressions")
        return summarised(self._name, series)

    def _video(self, video: str, predictions: Predictions | Path) -> Iterator[Series]:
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
            yield from _by_expression(video, truths, masks)
            return
        if not (people := annotators(entry)):
            raise UsageError(
                f"{self._name} needs as many expressions for each object of {video}: use --protocol expression"
            )
        homes = [predictions / f"anno_{k}" for k in range(len(people))] if isinstance(predictions, Path) else []
        if isinstance(predictions, Path) and not homes[0].is_dir():
            people, homes = people[:1], [predictions]
        predicted = [_Annotator(ids, masks, homes[k] / video if homes else None) for k, ids in enumerate(people)]
        objects = _scored_objects(next(iter(annotated.values()))(), [*people[0]])
        matched = self._protocol.matched
        compared = compare_frames([*truths], partial(_object_pairs, predicted, objects, matched, truths))
        for k, ids in enumerate(people):
            own = {(true, proposal): each for (annotator, true, proposal), each in compared.items() if annotator == k}
            for number, frames in zip(objects, _paired(own, objects, matched), strict=True):
                yield Series(video, ids.get(number, f"object {number} of annotator {k}"), frames, k)


def _scored_objects(first: Truth, described: Sequence[int]) -> Sequence[int]:
    """The DAVIS toolkit scores the numbers from 1 to the highest on the first frame, described or not."""
    if first.labels is None or not (highest := int(first.labels[first.labels != VOID].max(initial=0))):
        return described
    return range(1, highest + 1)


def _by_expression(video: str, truths: Truths, masks: Masks) -> Iterator[Series]:
    def pairs_on(frame: str) -> dict[str, tuple[Pixels, Pixels]]:
        return {id_: (masks[id_][frame].read(true.shape), true) for id_, true in truths[frame]().masks.items()}

    for id_, by_frame in compare_frames([*truths], pairs_on).items():
        frames = [replace(each, confidence=masks[id_][frame].confidence) for frame, each in by_frame.items()]
        yield Series(video, id_, frames)


@dataclass(frozen=True)
class _Annotator:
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


def _object_pairs(
    predicted: Sequence[_Annotator], objects: Sequence[int], matched: bool, truths: Truths, frame: str
) -> dict[tuple[int, int, int], tuple[Pixels, Pixels]]:
    """Return one frame's pairs of masks by annotator, true object and proposal. Proposal 0 is the empty mask."""
    truth = truths[frame]()
    counted = truth.labels != VOID if matched and truth.labels is not None else None

    def without_void(mask: Pixels) -> Pixels:
        return mask if counted is None else mask & counted

    ids = predicted[0].ids
    true = {n: without_void(truth.masks[ids[n]] if n in ids else np.asarray(truth.labels) == n) for n in objects}
    size, pairs = next(iter(truth.masks.values())).shape, {}
    for k, annotator in enumerate(predicted):
        labels = annotator.labels(frame, size)
        numbers = range(1, int(labels.max()) + 1) if matched else objects
        proposals = {0: np.zeros((1, 1), bool)} | {number: without_void(labels == number) for number in numbers}
        for t, p in product(objects, proposals) if matched else zip(objects, objects, strict=True):
            pairs[k, t, p] = proposals[p], true[t]
    return pairs


def _paired(
    compared: Mapping[tuple[int, int], Mapping[str, Comparison]], objects: Sequence[int], matched: bool
) -> list[Sequence[Comparison]]:
    """Return each true object's comparisons with its own proposal. ``compared`` is by object and proposal."""
    if not matched:
        return [[*compared[number, number].values()] for number in objects]

    def series(true: int, proposal: int) -> list[Comparison]:
        """A proposal is empty on the frames that lack it."""
        return [*{**compared[true, 0], **compared.get((true, proposal), {})}.values()]

    proposals = range(1, 1 + max(len(objects), *(proposal for _, proposal in compared)))
    return best_assignment([[series(true, proposal) for proposal in proposals] for true in objects])
