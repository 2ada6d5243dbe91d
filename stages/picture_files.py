"""Picture files, opened as a viewer shows them."""

import io
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from sayseg.errors import InputError
from sayseg.stages.video import Picture

_TIFFS = {".tif", ".tiff"}
PICTURES = {".apng", ".avif", ".bmp", ".heic", ".heif", ".hif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".pbm"}
PICTURES |= {".pgm", ".png", ".pnm", ".ppm", ".tga", ".webp", *_TIFFS}

_SIDEWAYS = (5, 6, 7, 8)  # the EXIF orientations that swap height and width
_WHITES = 255, 1023, 4095, 16_383, 65_535  # of 8 to 16 bits
_OVERSHOOT, _UNDERSHOOT = 2, 0.1  # filters and renderers leave values somewhat outside 0 to 1
_UNREADABLE = OSError, EOFError, SyntaxError, ValueError, cv2.error, Image.DecompressionBombError
_BROKEN_HEADER = IndexError, TypeError, struct.error  # Pillow catches these for a file's first frame only

Levels = tuple[float, float]
"""The values of black and white in a deep picture."""

pillow_heif.register_heif_opener()


@contextmanager
def opened(file: Path) -> Iterator[Image.Image]:
    """Open a picture, turning any failure to read it into an error that names the file."""
    try:
        with _open(file) as image:
            yield image
    except (*_UNREADABLE, *_BROKEN_HEADER) as error:
        raise InputError(f"{file} cannot be read as a picture: {error}") from error


def displayed_size(image: Image.Image) -> tuple[int, int]:
    """Height and width. Pillow has turned a TIFF's already."""
    sideways = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS
    return (image.width, image.height) if sideways else (image.height, image.width)


def is_deep(image: Image.Image) -> bool:
    """Whether it is grey with more than 8 bits, which Pillow would clip to a byte instead of scaling it."""
    return image.mode.startswith(("I", "F"))


def extremes_of(image: Image.Image) -> list[float]:
    """A deep picture's darkest and brightest value, without the rare outliers of sensors and renderers."""
    return _extremes(np.asarray(image)) if is_deep(image) else []


def levels_for(extremes: Sequence[float]) -> Levels:
    """Deep files do not say where white is. Take the usual scale that the values fill, or else their own."""
    darkest, brightest = min(extremes, default=0), max(extremes, default=0)
    if darkest < -_UNDERSHOOT * brightest:
        return darkest, max(brightest, darkest + 1e-6)
    if brightest <= _OVERSHOOT:
        return 0, 1
    return 0, next((white for white in _WHITES if white / 8 < brightest <= white), brightest)


def as_rgb(stored: Image.Image, levels: Levels) -> Picture:
    image = ImageOps.exif_transpose(stored)
    if is_deep(image):
        image = Image.fromarray(_as_bytes(np.asarray(image), levels))
    return np.asarray(image.convert("RGB"))


def _open(file: Path) -> Image.Image:
    try:
        return Image.open(file)
    except UnidentifiedImageError:
        # Pillow has no mode for a TIFF of colour floats or of doubles, which is how scientific tools save arrays.
        if file.suffix.lower() not in _TIFFS:
            raise
        pages = cv2.imdecodemulti(np.fromfile(file, np.uint8), cv2.IMREAD_UNCHANGED)[1]
        if not pages:
            raise
    if pages[0].ndim == 2:
        first, *others = (Image.fromarray(page.astype(np.float32)) for page in pages)
    else:
        levels = levels_for([value for page in pages for value in _extremes(page[..., :3])])
        first, *others = (Image.fromarray(_as_bytes(page[..., 2::-1], levels)) for page in pages)
    first.save(converted := io.BytesIO(), "TIFF", save_all=True, append_images=others)
    return Image.open(converted)


def _extremes(values: NDArray[Any]) -> list[float]:
    return np.percentile(np.nan_to_num(values, posinf=0, neginf=0), [0.01, 99.99]).tolist()


def _as_bytes(values: NDArray[Any], levels: Levels) -> NDArray[np.uint8]:
    black, white = levels
    scaled = (np.nan_to_num(values.astype(np.float32)).clip(black, white) - black) * (255 / (white - black))
    return scaled.round().astype(np.uint8)
