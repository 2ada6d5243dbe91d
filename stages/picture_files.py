"""Picture files, opened as a viewer shows them."""

import io
from collections.abc import Iterator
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
_OVERSHOOT = 2  # filters and renderers leave highlights above white

pillow_heif.register_heif_opener()


@contextmanager
def opened(file: Path) -> Iterator[Image.Image]:
    """Open a picture, turning any failure to read it into an error that names the file."""
    try:
        with _open(file) as image:
            yield image
    except (OSError, EOFError, SyntaxError, ValueError, cv2.error, Image.DecompressionBombError) as error:
        raise InputError(f"{file} cannot be read as a picture: {error}") from error


def displayed_size(image: Image.Image) -> tuple[int, int]:
    """Height and width. Pillow has turned a TIFF's already."""
    sideways = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS
    return (image.width, image.height) if sideways else (image.height, image.width)


def is_deep(image: Image.Image) -> bool:
    """Whether it is grey with more than 8 bits, which Pillow would clip to a byte instead of scaling it."""
    return image.mode.startswith(("I", "F"))


def as_rgb(stored: Image.Image) -> Picture:
    image = ImageOps.exif_transpose(stored)
    if is_deep(image):
        image = Image.fromarray(_as_bytes(np.asarray(image)))
    return np.asarray(image.convert("RGB"))


def _open(file: Path) -> Image.Image:
    try:
        return Image.open(file)
    except UnidentifiedImageError:
        # Pillow has no mode for a TIFF of colour floats or of doubles, which is how scientific tools save arrays.
        if file.suffix.lower() not in _TIFFS:
            raise
        pages = cv2.imdecodemulti(np.fromfile(file, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)[1]
        if not pages:
            raise
    first, *others = (Image.fromarray(_as_bytes(page)) for page in pages)
    first.save(converted := io.BytesIO(), "TIFF", save_all=True, append_images=others)
    return Image.open(converted)


def _as_bytes(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Only 16-bit values say where white is. For the others it is the usual scale that fits them."""
    if values.dtype.itemsize == 2 and values.dtype.kind == "u":
        return (values >> 8).astype(np.uint8)
    values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    brightest = float(np.percentile(values, 99.9))
    white = next((white for white in (1, 255, 65_535) if brightest <= _OVERSHOOT * white), brightest)
    return (values * (255 / white)).round().clip(0, 255).astype(np.uint8)
