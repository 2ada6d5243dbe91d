"""Reading predicted masks, ours or anyone's."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sayseg.errors import UsageError
from sayseg.pipeline.inputs.datasets.dataset import Dataset
from sayseg.pipeline.outputs.layout import is_output, mask_path
from sayseg.pipeline.outputs.results import Results
from sayseg.stages.mask import Pixels
from sayseg.stages.mask_files import match_masks, read_confidences
from sayseg.stages.mask_pictures import read_mask
from sayseg.stages.track import Track

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Predicted:
    """One mask, not yet read."""

    read: Callable[[tuple[int, int]], Pixels]
    """Takes the size that it must have."""
    confidence: float = 1.0
    file: Path | None = None


Masks = Mapping[str, Mapping[str, Predicted]]
Predictions = Callable[[str, Sequence[str], Sequence[str]], Masks]
"""Takes a video, its ids and its frames, and returns the masks that there are, by id and then by frame."""


def results_for(dataset: Dataset, folder: Path, *, mixed: bool, gaps: bool = False, remedy: str = "") -> Results:
    """Return a run's current results on a data set's videos. Another tool's folder has none."""
    wanted = [video for video, entry in dataset.videos.items() if entry.expressions] if is_output(folder) else []
    results = Results.open(folder).current(wanted, mixed=mixed, gaps=gaps, remedy=remedy)
    reworded = [
        f"{video}/{id_} as {query.text!r}"
        for video in results.stored
        for id_, query in results[video].answered.items()
        if (listed := dataset.videos[video].expressions.get(id_)) and query.text and query.text != listed.exp
    ]
    if reworded:
        log.warning("%d of the queries were not asked in the data set's words, such as %s", len(reworded), reworded[0])
    return results


def predictions_in(results: Results, step: str | None = None, mixed: bool = False) -> Predictions:
    """Return a step's tracks, or else the folder's PNGs, which may have been corrected, or else its final tracks."""
    folder = results.folder
    has_pictures = step is None and (folder / "masks").is_dir()
    if is_output(folder):
        tracked = from_tracks(results, partial(results.tracks, step=step))
        return partial(_from_our_pictures, results, tracked, mixed) if has_pictures else tracked
    if not has_pictures:
        raise UsageError(f"{folder} has no masks folder" if step is None else f"{folder} holds no sayseg run")
    return partial(_from_other_pictures, folder)


def from_tracks(results: Results, tracks_of: Callable[[str], Mapping[str, Track]]) -> Predictions:
    """A frame that a track did not examine is empty, as it is written."""

    def predictions(video: str, ids: Sequence[str], frames: Sequence[str]) -> dict[str, dict[str, Predicted]]:
        tracks = tracks_of(video)
        return {id_: _frames_of(results, video, id_, tracks[id_]) if id_ in tracks else {} for id_ in ids}

    return predictions


def merged(masks: Mapping[int, Pixels]) -> NDArray[np.uint8]:
    """Return one picture of object numbers. Where masks overlap, the smaller is in front."""
    labels = np.zeros(next(iter(masks.values())).shape, np.uint8)
    for number in sorted(masks, key=lambda number: -np.count_nonzero(masks[number])):
        np.copyto(labels, number, where=masks[number])
    return labels


def _frames_of(results: Results, video: str, id_: str, track: Track) -> dict[str, Predicted]:
    def read(index: int, size: tuple[int, int]) -> Pixels:
        if size != track.size:
            raise UsageError(
                f"the run's {video} is {track.size[1]}x{track.size[0]}, and the data set's is another size"
            )
        return track.pixels(index)

    final, confidences = results.tracks_file(video), {index: mask.confidence for index, mask in track.masks.items()}
    indices = final.indices_of(results[video].queries[id_])
    return {final.frames[index]: Predicted(partial(read, index), confidences.get(index, 0.0)) for index in indices}


def _from_our_pictures(
    results: Results, tracked: Predictions, mixed: bool, video: str, ids: Sequence[str], frames: Sequence[str]
) -> Masks:
    """Only the files of the video's result count. Others in its folder are the user's, or an earlier result's."""
    masks = tracked(video, ids, frames)
    if video not in results.stored or "masks" not in results[video].written:
        return masks
    if not mixed:
        results.require_no_stale_edit(video)
    return {
        id_: {
            frame: replace(mask, read=partial(read_mask, file), file=file)
            for frame, mask in own.items()
            if (file := results.folder / mask_path(video, id_, frame)).is_file()
        }
        for id_, own in masks.items()
    }


def _from_other_pictures(folder: Path, video: str, ids: Sequence[str], frames: Sequence[str]) -> Masks:
    found = {}
    for id_ in ids:
        confidences = read_confidences(own := folder / "masks" / video / id_) or {}
        found[id_] = {
            frame: Predicted(partial(read_mask, file), confidences.get(file.stem, float(not confidences)), file)
            for frame, file in match_masks(own, frames).by_frame.items()
        }
    return found
