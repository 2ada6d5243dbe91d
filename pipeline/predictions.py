"""Reading predicted masks, ours or anyone's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sayseg.errors import UsageError
from sayseg.pipeline.outputs.results import Results
from sayseg.stages.mask import Pixels
from sayseg.stages.mask_files import match_masks, read_confidences
from sayseg.stages.mask_pictures import read_mask
from sayseg.stages.track import Track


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


def predictions_in(results: Results, step: str | None = None) -> Predictions:
    """Return a step's tracks, or else the folder's PNGs, which may have been corrected, or else its final tracks."""
    folder = results.folder
    if step is None and (folder / "masks").is_dir():
        return partial(_from_files, results)
    if not results.videos:
        raise UsageError(f"{folder} has no masks folder" if step is None else f"{folder} holds no sayseg run")
    return from_tracks(results, partial(results.tracks, step=step))


def from_tracks(results: Results, tracks_of: Callable[[str], Mapping[str, Track]]) -> Predictions:
    """A frame that a track did not examine is empty, as it is written."""

    def predictions(video: str, ids: Sequence[str], frames: Sequence[str]) -> dict[str, dict[str, Predicted]]:
        tracks, names = tracks_of(video), (results.document(video) or {}).get("frames", ())
        return {id_: _frames_of(tracks[id_], names, video) if id_ in tracks else {} for id_ in ids}

    return predictions


def merged(masks: Mapping[int, Pixels]) -> NDArray[np.uint8]:
    """Return one picture of object numbers. Where masks overlap, the smaller is in front."""
    labels = np.zeros(next(iter(masks.values())).shape, np.uint8)
    for number in sorted(masks, key=lambda number: -np.count_nonzero(masks[number])):
        np.copyto(labels, number, where=masks[number])
    return labels


def _frames_of(track: Track, names: Sequence[str], video: str) -> dict[str, Predicted]:
    def read(index: int, size: tuple[int, int]) -> Pixels:
        if size != track.size:
            raise UsageError(
                f"the run's {video} is {track.size[1]}x{track.size[0]}, and the data set's is another size"
            )
        return track.pixels(index)

    confidences = {index: mask.confidence for index, mask in track.masks.items()}
    return {name: Predicted(partial(read, index), confidences.get(index, 0.0)) for index, name in enumerate(names)}


def _from_files(results: Results, video: str, ids: Sequence[str], frames: Sequence[str]) -> Masks:
    found, tracked = {}, from_tracks(results, results.tracks)(video, ids, frames)
    if video in results.videos and "masks" not in results.videos[video]["written"]:
        return tracked
    for id_ in ids:
        folder = results.folder / "masks" / video / id_
        confidences = read_confidences(folder) or {frame: mask.confidence for frame, mask in tracked[id_].items()}
        found[id_] = {
            frame: Predicted(partial(read_mask, file), confidences.get(frame, float(not confidences)), file)
            for frame, file in match_masks(folder, frames).by_frame.items()
        }
    return found
