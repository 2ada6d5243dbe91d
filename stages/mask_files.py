"""A folder of masks, with a file for each frame."""

import json
import os
import re
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from sayseg.errors import InputError
from sayseg.stages.mask import Pixels
from sayseg.stages.picture_files import PICTURES
from sayseg.stages.track import Track

SCORES = "scores.json"
THREADS = min(8, os.cpu_count() or 1)
"""For reading or writing many PNGs. Their codecs release the interpreter."""

_FORMATS = {*PICTURES, ".gif"}
_NO_MASKS = {SCORES, "Thumbs.db", "desktop.ini"}
_SEQUENCE = 3  # so many consecutive masks were written by a tool, not drawn on chosen frames


@dataclass(frozen=True)
class MaskFiles:
    by_frame: Mapping[str, Path]
    unused: Mapping[Path, str]
    """The other files in the folder, each with the reason."""
    doubt: str | None = None
    """Why the files may belong to other frames than their names say."""


def pictures_in(folder: Path) -> list[Path]:
    return [file for file in _entries(folder) if file.suffix.lower() in _FORMATS]


def match_masks(folder: Path, frames: Sequence[str]) -> MaskFiles:
    """Find each frame's file by its name, or by its number: ``7.png`` serves for the frame ``00007``.

    If the names do not fit, and the files are numbered 0, 1, ... or 1, 2, ... with one a frame, they are in order.
    """
    entries, names = _entries(folder), set(frames)
    files = [file for file in entries if file.suffix.lower() in _FORMATS]
    if len(entries) == len(names) and names == (by_name := {file.stem: file for file in files}).keys():
        return MaskFiles(by_name, {})
    by_number = {int(frame): frame for frame in frames if frame.isdecimal()}
    number_of = _numbers(files, names)

    def frame_of(file: Path) -> str:
        return file.stem if file.stem in names else by_number.get(number_of.get(file, -1), "")

    # Where a frame has several files, the best comes last and so stays.
    files.sort(key=lambda file: (file.suffix.lower() == ".png", file.stem in names))
    by_frame = {frame: file for file in files if (frame := frame_of(file))}
    numbered = {number_of[file]: file for file in files if file in number_of}
    numbers, doubt = sorted(numbered), None
    is_sequence = bool(numbers) and numbers[0] <= 1 and numbers[-1] - numbers[0] == len(numbers) - 1
    if len(by_frame) < len(frames) and is_sequence and len(numbers) == len(frames):
        by_frame = {frame: numbered[number] for frame, number in zip(frames, numbers, strict=True)}
    elif len(by_frame) < len(frames) and by_number and numbers:
        doubt = _doubt(numbers, sorted(by_number), is_sequence)

    def why_unused(file: Path) -> str:
        if file.suffix.lower() not in _FORMATS:
            return "not a picture"
        return f"{other.name} is that frame's" if (other := by_frame.get(frame_of(file))) else "no such frame"

    used = set(by_frame.values())
    return MaskFiles(by_frame, {file: why_unused(file) for file in entries if file not in used}, doubt)


def _entries(folder: Path) -> list[Path]:
    entries = folder.iterdir() if folder.is_dir() else ()
    kept = (entry for entry in entries if not entry.name.startswith(".") and entry.name not in _NO_MASKS)
    return sorted(kept, key=lambda entry: entry.name)


def _numbers(files: Sequence[Path], frames: Collection[str]) -> dict[Path, int]:
    """Words around the number, as in ``mask_0007.png``, are passed over if all the files have the same."""
    parts = {file: found for file in files if (found := re.fullmatch(r"(\D*)(\d+)(\D*)", file.stem))}
    is_pattern = len(parts) == len(files) and len({found.group(1, 3) for found in parts.values()}) == 1
    is_pattern &= not any(file.stem in frames for file in files)
    return {file: int(found[2]) for file, found in parts.items() if is_pattern or file.stem.isdecimal()}


def _doubt(files: Sequence[int], frames: Sequence[int], is_sequence: bool) -> str | None:
    """Both are numbers in rising order, and some frame has no file."""
    strays = {*files} - {*frames}
    if frames[0] == 0 < files[0] and (frames[-1] + 1 in strays or (is_sequence and len(files) >= _SEQUENCE)):
        return "may be numbered from 1, and the frames count from 0"
    if files[0] == 0 and frames[0] == 1:
        return "are numbered from 0, and the frames count from 1"
    if is_sequence and len(files) >= _SEQUENCE and strays and frames[-1] - frames[0] >= len(frames):
        return "are numbered one by one, and the frames are not"
    return None


def as_png(pixels: Pixels) -> bytes:
    # Run lengths decode column by column, and OpenCV transposes far quicker than NumPy copies.
    return cv2.imencode(".png", cv2.transpose(pixels.T * np.uint8(255)))[1].tobytes()


def write_masks(folder: Path, track: Track, frames: Sequence[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(lambda n: (folder / f"{frames[n]}.png").write_bytes(as_png(track.pixels(n))), range(len(frames))))


def read_confidences(folder: Path) -> dict[str, float] | None:
    """Return the confidences by the name of the frame or of its file, without an extension."""
    if not (file := folder / SCORES).is_file():
        return None
    try:
        scores = json.loads(file.read_bytes())
    except ValueError as error:
        raise InputError(f"{file} is not JSON: {error}") from error
    if not isinstance(scores, dict) or not all(type(s) in (int, float) and 0 <= s <= 1 for s in scores.values()):
        raise InputError(f'{file} must map frame names to confidences from 0 to 1, like {{"00000": 0.9}}')
    return {Path(name).stem if Path(name).suffix.lower() in PICTURES else name: s for name, s in scores.items()}
