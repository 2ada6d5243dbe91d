"""Reading a folder that has no state folder: one of format 1, or a copy made without its hidden files."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from sayseg.errors import InputError, SaysegError
from sayseg.pipeline.files import checksum_of, read_own_json
from sayseg.pipeline.outputs.layout import LEDGERS, mask_path, overlay_path, script_path, tracks_path
from sayseg.pipeline.outputs.stored import Checksums
from sayseg.pipeline.outputs.tracks_file import TracksFile
from sayseg.stages.mask import Pixels
from sayseg.stages.picture_files import opened
from sayseg.stages.query import require_plain_name

_NOTES = ".finished"  # records that a run of format 1 had not yet merged into results.json


def noted_records(root: Path) -> dict[str, Any]:
    records: dict[str, Any] = {}
    for file in sorted((root / _NOTES).glob("*.json")):
        records |= read_own_json(file) or {}
    return records


def videos_with_ledgers(root: Path) -> list[str]:
    """Those that format 1 wrote files for. A run that was stopped dropped the records of some."""
    ledgers = root / LEDGERS
    return sorted(file.relative_to(ledgers).as_posix().removesuffix(".json") for file in ledgers.rglob("*.json"))


def remove_notes(root: Path) -> None:
    for file in (root / _NOTES).glob("*.json"):
        file.unlink()


def remove_ledger(root: Path, video: str) -> None:
    with suppress(OSError):
        _ledger(root, video).unlink()


def infer_checksums(root: Path, video: str) -> Checksums:
    """Find the files that are certainly as sayseg wrote them.

    A mask is if it has its track's pixels. The others are if they are no younger than the ledger, which came last.
    """
    paths = [script_path(video, "stills")]
    for path in tracks_path(video), overlay_path(video):
        with suppress(OSError):
            paths += [path] * ((root / path).stat().st_mtime_ns <= _ledger(root, video).stat().st_mtime_ns)
    with suppress(OSError, SaysegError):
        earlier = TracksFile.read(root, video, None)
        for name in *earlier.tracks, *earlier.frames:
            require_plain_name(name, "file's name")
        for id_, track in earlier.tracks.items():
            masks = {mask_path(video, id_, frame): index for index, frame in enumerate(earlier.frames)}
            paths += [path for path, index in masks.items() if _shows(root / path, track.pixels(index))]
    return {path: found for path in paths if (found := checksum_of(root / path))}


def _shows(file: Path, pixels: Pixels) -> bool:
    with suppress(InputError), opened(file) as image:
        return image.mode == "L" and np.array_equal(np.asarray(image), pixels * np.uint8(255))
    return False


def _ledger(root: Path, video: str) -> Path:
    return root / LEDGERS / f"{video}.json"
