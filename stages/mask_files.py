"""Masks as picture files, the way other tools and paint programs save them."""

import json
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sayseg.errors import InputError
from sayseg.stages.mask import Pixels
from sayseg.stages.track import Track

PNGS = "*.[pP][nN][gG]"
SCORES = "scores.json"
THREADS = min(8, os.cpu_count() or 1)
"""For reading or writing many PNGs. Their codecs release the interpreter."""

_BRIGHTEST_LABEL = 32  # up to here a picture holds object numbers, not shades


@contextmanager
def opened(file: Path) -> Iterator[Image.Image]:
    """Open a picture, turning any failure to read it into an error that names the file."""
    try:
        with Image.open(file) as image:
            yield image
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{file} cannot be read as a picture: {error}") from error


def mask_files(folder: Path, frames: Sequence[str]) -> dict[int, Path]:
    """Return the PNG of each frame that has one, by frame index. ``7.png`` serves for the frame ``00007``."""
    files = {file.stem: file for file in sorted(folder.glob(PNGS))}
    numbered = {int(stem): files[stem] for stem in files.keys() - set(frames) if stem.isdecimal()}
    matches = (files.get(name) or (numbered.get(int(name)) if name.isdecimal() else None) for name in frames)
    return {index: file for index, file in enumerate(matches) if file}


def read_mask(file: Path, size: tuple[int, int]) -> Pixels:
    """Return the foreground: whatever is painted on a black or a transparent background."""
    with opened(file) as image:
        _require_size(file, image, size)
        if image.mode in ("1", "L", "I", "I;16") and not image.has_transparency_data:
            shades = np.asarray(image)
        else:
            colours = np.asarray(image.convert("RGBA"))
            shades = colours[..., 3] if colours[..., 3].min() < 255 else colours[..., :3].max(-1)
            if image.mode == "P" and (colours[..., :2] != colours[..., 1:3]).any():
                return shades > 0  # a palette of colours marks objects, and some of those colours are dark
    brightest = int(shades.max())
    return shades > (0 if brightest <= _BRIGHTEST_LABEL else brightest // 2)


def read_labels(file: Path, size: tuple[int, int] | None = None) -> NDArray[np.uint8]:
    """Return a picture of object numbers, as DAVIS and YouTube-VOS store them."""
    with opened(file) as image:
        _require_size(file, image, size or (image.height, image.width))
        if image.mode not in ("P", "L"):
            raise InputError(
                f"{file} has mode {image.mode}, and must hold object numbers, as a palette or grey picture does"
            )
        return np.asarray(image)


def _require_size(file: Path, image: Image.Image, size: tuple[int, int]) -> None:
    if (image.height, image.width) != size:
        raise InputError(f"{file} is {image.width}x{image.height} and its frame is {size[1]}x{size[0]}")


def as_png(pixels: Pixels) -> bytes:
    # Run lengths decode column by column, and OpenCV transposes far quicker than NumPy copies.
    return cv2.imencode(".png", cv2.transpose(pixels.T * np.uint8(255)))[1].tobytes()


def write_masks(folder: Path, track: Track, frames: Sequence[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(lambda n: (folder / f"{frames[n]}.png").write_bytes(as_png(track.pixels(n))), range(len(frames))))


def read_confidences(folder: Path) -> dict[str, float] | None:
    if not (file := folder / SCORES).is_file():
        return None
    try:
        scores = json.loads(file.read_bytes())
    except ValueError as error:
        raise InputError(f"{file} is not JSON: {error}") from error
    if not isinstance(scores, dict) or not all(type(s) in (int, float) and 0 <= s <= 1 for s in scores.values()):
        raise InputError(f'{file} must map frame names to confidences from 0 to 1, like {{"00000": 0.9}}')
    return {name.removesuffix(".png"): score for name, score in scores.items()}
