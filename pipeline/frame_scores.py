"""J and F of a run's steps on each annotated frame, for finding where it went wrong."""

import os
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from sayseg.errors import SaysegError
from sayseg.eval.metrics import Shape
from sayseg.pipeline.datasets.dataset import Dataset
from sayseg.pipeline.datasets.find import open_dataset
from sayseg.pipeline.outputs.results import Results
from sayseg.stages.mask import Mask
from sayseg.stages.track import Track


@dataclass
class FrameScores:
    """One query's, by the index of the frame."""

    steps: dict[str, dict[int, tuple[float, float]]] = field(default_factory=dict)
    """A step before the last is scored on the frames that it examined."""
    truth: dict[int, str] = field(default_factory=dict)

    def mean(self, step: str) -> float:
        return 100 * fmean(sum(pair) / 2 for pair in self.steps[step].values())


class Truths:
    """The data set that each video is scored against: the one that is named, or else the one that it came from."""

    def __init__(self, named: Path | None, split: str | None) -> None:
        self._named = named and {"root": str(named.resolve()), "split": split}
        self._open = cache(_if_there)
        if named:
            self._open(str(named.resolve()), split) or open_dataset(named, split)  # which says why not

    def place(self, results: Results, video: str) -> Mapping[str, Any] | None:
        return self._named or results.videos[video]["dataset"]

    def score(
        self, results: Results, video: str, steps: Sequence[str], drawn: Collection[int] = ()
    ) -> dict[str, FrameScores]:
        """Return the scores by query id, with the true masks of the frames in ``drawn``. There may be none."""
        place = self.place(results, video)
        if not (dataset := place and self._open(place["root"], place["split"])) or video not in dataset.videos:
            return {}
        tracks = {}
        for step in steps:
            with suppress(SaysegError):  # it was pruned from the cache
                tracks[step] = results.tracks(video, step)
        try:
            return _score(dataset, video, (results.document(video) or {}).get("frames", ()), tracks, drawn)
        except SaysegError:  # as in a test split
            return {}


def _if_there(root: str, split: str | None) -> Dataset | None:
    with suppress(SaysegError):
        return open_dataset(root, split)
    return None


def _score(
    dataset: Dataset,
    video: str,
    frames: Sequence[str],
    tracks: Mapping[str, Mapping[str, Track]],
    drawn: Collection[int],
) -> dict[str, FrameScores]:
    truths, final = dataset.truths(video), [*tracks.values()][-1] if tracks else {}
    scores = {id_: FrameScores({step: {} for step in tracks}) for id_ in final}

    def compare(index: int) -> None:
        wanted = truths[frames[index]]().masks
        known: dict[tuple[int, str], tuple[float, float]] = {}  # steps and sentences often share a mask
        for id_ in (id_ for id_ in scores if id_ in wanted and wanted[id_].shape == final[id_].size):
            true = Shape(wanted[id_])
            if index in drawn:
                scores[id_].truth[index] = Mask.encode(wanted[id_], 1).counts
            for step, made in tracks.items():
                if mask := made[id_].masks.get(index) or (made is final and Mask.empty(final[id_].size)):
                    if (key := (id(wanted[id_]), mask.counts)) not in known:
                        comparison = Shape(mask.decode()).compared(true)
                        known[key] = comparison.j, comparison.f
                    scores[id_].steps[step][index] = known[key]

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(compare, [index for index, frame in enumerate(frames) if frame in truths]))
    return {id_: each for id_, each in scores.items() if any(each.steps.values())}
