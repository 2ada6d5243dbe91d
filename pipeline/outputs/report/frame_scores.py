"""J and F of a run's steps on each annotated frame, for finding where it went wrong."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from statistics import fmean

from sayseg.errors import SaysegError
from sayseg.eval.frames import compare_frames
from sayseg.pipeline.inputs.datasets.dataset import Dataset
from sayseg.pipeline.inputs.datasets.find import open_dataset
from sayseg.pipeline.outputs.records import DatasetLocation
from sayseg.pipeline.outputs.results import Results
from sayseg.stages.mask import Mask, Pixels
from sayseg.stages.track import Track


@dataclass
class FrameScores:
    """One query's, by the index of the frame."""

    steps: dict[str, dict[int, tuple[float, float]]] = field(default_factory=dict)
    """A step before the last is scored on the frames that it examined."""
    truth: dict[int, str] = field(default_factory=dict)

    @property
    def mean(self) -> float:
        """The last step's J&F."""
        return 100 * fmean(sum(pair) / 2 for pair in [*self.steps.values()][-1].values())


class OpenDatasets:
    """The data sets that videos are scored against, each opened once."""

    def __init__(self) -> None:
        self._opened: dict[DatasetLocation, Dataset | None] = {}

    def named(self, root: Path, split: str | None) -> DatasetLocation:
        """Raise ``UsageError`` unless it is a data set."""
        place = DatasetLocation(root=str(root.resolve()), split=split)
        self._opened[place] = open_dataset(root, split)
        return place

    def stamp(self, place: DatasetLocation, video: str) -> str | None:
        """Return a hash that changes with the video's annotations, or None if the data set is gone or lacks it."""
        dataset = self._having(place, video)
        return dataset.stamp(video) if dataset else None

    def score(
        self, place: DatasetLocation, results: Results, video: str, every_step: bool, drawn: Collection[int] = ()
    ) -> dict[str, FrameScores]:
        """Return the scores by query id, with the true masks of the frames in ``drawn``. There may be none."""
        if not (dataset := self._having(place, video)) or not (answered := results[video].answered):
            return {}
        try:
            final, tracks = results.tracks_file(video), dict[str, dict[str, Track]]()
            for id_, query in answered.items():
                *earlier, last = query.steps
                tracks[id_] = {}
                for step in earlier if every_step else ():
                    with suppress(SaysegError):  # it was pruned from the cache
                        tracks[id_][step] = results.track(video, id_, step)
                tracks[id_][last] = results.track(video, id_)
            asked = {id_: final.indices_of(query) for id_, query in answered.items()}
            return _score(dataset, video, final.frames, tracks, asked, drawn)
        except SaysegError:  # as in a test split
            return {}

    def _having(self, place: DatasetLocation, video: str) -> Dataset | None:
        if place not in self._opened:
            self._opened[place] = None
            with suppress(SaysegError):
                self._opened[place] = open_dataset(place.root, place.split)
        return dataset if (dataset := self._opened[place]) and video in dataset.videos else None


def _score(
    dataset: Dataset,
    video: str,
    frames: Sequence[str],
    tracks: Mapping[str, Mapping[str, Track]],
    asked: Mapping[str, range],
    drawn: Collection[int],
) -> dict[str, FrameScores]:
    """``tracks`` are by query id and then by step, and ``asked`` has each query's frames."""
    truths, final = dataset.truths(video), {id_: [*steps.values()][-1] for id_, steps in tracks.items()}
    scores = {id_: FrameScores({step: {} for step in steps}) for id_, steps in tracks.items()}

    def pairs_on(index: int) -> dict[tuple[str, str], tuple[Pixels, Pixels]]:
        true, pairs = truths[frames[index]]().masks, {}
        decode = cache(lambda size, counts: Mask(size, counts, 0).decode())  # steps and sentences often share a mask
        for id_ in scores:
            if id_ not in true or index not in asked[id_] or true[id_].shape != final[id_].size:
                continue
            if index in drawn:
                scores[id_].truth[index] = Mask.encode(true[id_], 1).counts
            for step, track in tracks[id_].items():
                if mask := track.masks.get(index) or (track is final[id_] and Mask.empty(track.size)):
                    pairs[id_, step] = decode(mask.size, mask.counts), true[id_]
        return pairs

    annotated = [index for index, frame in enumerate(frames) if frame in truths]
    for (id_, step), by_frame in compare_frames(annotated, pairs_on).items():
        scores[id_].steps[step] = {index: (each.j, each.f) for index, each in by_frame.items()}
    return {id_: each for id_, each in scores.items() if any(each.steps.values())}
