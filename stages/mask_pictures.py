"""Which pixels of a picture are the object, however a tool or a paint program saved it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ImageOps

from sayseg.errors import InputError
from sayseg.stages.mask import Pixels
from sayseg.stages.picture_files import displayed_size, is_deep, opened

Shades = NDArray[Any]

_LOSSY = "AVIF", "HEIF", "JPEG", "WEBP"
_DARK = 32  # up to here a grey value is an object's number or a noisy black, not paint
_VOID = 255  # the number of pixels that were not annotated
_VOID_COLOUR = 224, 224, 192  # its colour in the palette of PASCAL VOC and DAVIS
_MOST_LEVELS = 32  # a picture with more has shades, not numbered objects
_SOLID = 0.25  # the share of a region's pixels that begin a 2x2 block of one value. In noise it is at most 1/8
_NOISY = 0.25  # of the frame: so many small values that form no regions are noise, not thin objects
_SMUDGE = 0.15  # of the bright area: smaller near-black regions beside it are slips of the brush
_NEARLY_ALL = 0.9  # of the frame


@dataclass(frozen=True)
class Foreground:
    pixels: Pixels
    has_void: bool = False
    """Whether the picture has numbered objects, and the void label beside them."""


def read_mask(file: Path, size: tuple[int, int]) -> Pixels:
    return read_foreground(file, size).pixels


def read_foreground(file: Path, size: tuple[int, int], has_void: bool = False) -> Foreground:
    """Return whatever is painted on a black, white or transparent background, or numbered as an object.

    ``has_void`` says that 255 is the void label, which a frame without any object cannot show by itself.
    """
    with opened(file) as image:
        _require_size(file, displayed_size(image), size)
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "F":
            return _of_floats(file, np.nan_to_num(np.asarray(image)))
        if is_deep(image):
            return _of_shades(file, np.asarray(image), has_void)
        if image.format in _LOSSY and np.asarray(image.convert("RGB")).max() > _DARK:
            image = image.convert("RGBA").point(lambda value: value * (value > _DARK))  # such blocks look like numbers
        if image.mode in ("1", "L") and not image.has_transparency_data:
            return _of_shades(file, np.asarray(image.convert("L")), has_void)
        colours, numbers = np.asarray(image.convert("RGBA")), np.asarray(image) if image.mode == "P" else None
    if numbers is not None and (colours == colours[0, 0]).all() and numbers.min() < numbers.max():
        return _of_shades(file, numbers, has_void)  # it was saved without its palette
    return _of_colours(file, colours, numbers, has_void)


def read_labels(file: Path, size: tuple[int, int] | None = None) -> NDArray[np.uint8]:
    """Return a picture of object numbers, as DAVIS and YouTube-VOS store them."""
    with opened(file) as image:
        _require_size(file, image.size[::-1], size or image.size[::-1])
        if image.mode not in ("P", "L"):
            raise InputError(
                f"{file} has mode {image.mode}, and must hold object numbers, as a palette or grey picture does"
            )
        return np.asarray(image)


def _of_floats(file: Path, values: Shades) -> Foreground:
    if values.min() < -1:  # logits
        return Foreground(values > 0)
    if values.max() <= 1:  # probabilities
        return Foreground(values > 0.5)
    return _of_shades(file, values.round().clip(0).astype(np.int64), False)


def _of_colours(file: Path, colours: Shades, numbers: Shades | None, has_void: bool) -> Foreground:
    """``numbers`` are the indices into the palette, if the picture has one."""
    red, green, blue, opacity = colours.transpose(2, 0, 1)
    shades, palest = np.maximum(np.maximum(red, green), blue), np.minimum(np.minimum(red, green), blue)
    shown = _bright_or_flat(opacity)
    void = (red == _VOID_COLOUR[0]) & (green == _VOID_COLOUR[1]) & (blue == _VOID_COLOUR[2])
    is_labelled = numbers is not None and (shades != palest).any() and not shades.all() and _has_few_levels(shades)
    if numbers is not None and is_labelled and (has_void or (shown & (shades > 0) & (numbers != _VOID)).any()):
        void |= numbers == _VOID  # beside other objects only: a lone object may have this number
    if not shown.all() and _is_on_transparency(file, shades, shown):
        return Foreground(shown & ~void)
    shades = shades * (shown & ~void)
    if is_labelled:  # some of a palette's colours for objects are dark
        return Foreground(shades > 0, bool(void.any()))
    found = _of_shades(file, shades, has_void)
    if not found.pixels.all() or np.ptp(colours[..., :3].reshape(-1, 3), axis=0).max() <= _DARK:
        return found
    if palest.max() < 255 - _DARK:
        raise InputError(f"{file} has several colours and no black or white background: paint the object on black")
    return Foreground(_bright_or_flat(255 - palest))


def _is_on_transparency(file: Path, shades: Shades, shown: Pixels) -> bool:
    """Tell paint on a transparent background from a black background in which something was erased."""
    black = shown & (shades == 0)
    if (shown & ~black).any():
        return bool(np.count_nonzero(black) <= np.count_nonzero(~shown))
    if black.mean() > _NEARLY_ALL:
        raise InputError(f"{file} is black with transparent parts, and either may be the object: paint it white")
    return True


def _of_shades(file: Path, shades: Shades, has_void: bool) -> Foreground:
    darkest, brightest = int(shades.min()), int(shades.max())
    if brightest == _VOID and darkest == 0 and (has_void or _shows_void(shades)):
        return Foreground((shades > 0) & (shades != _VOID), has_void=True)
    if brightest > _DARK:
        return Foreground(_bright_or_flat(shades))
    if darkest == 1 and _are_flat(shades, shades > 1):
        raise InputError(f"{file} holds the numbers 1 to {brightest} and no 0, so its background is unknown")
    numbered = shades > 0
    # A mask of 0 and 1 may be full. No other is dark all over.
    is_noisy_black = (darkest > 0 and brightest > 1) or (numbered.mean() > _NOISY and not _are_flat(shades, numbered))
    return Foreground(numbered & (not is_noisy_black))


def _shows_void(shades: Shades) -> bool:
    """Whether the white lies beside numbered objects. Void is a thin rim, or at least not far larger than they are."""
    white = shades == _VOID
    numbered = (shades > 0) & ~white
    if (
        not numbered.any()
        or shades[numbered].min() > _DARK
        or shades[numbered].max() > _VOID // 2
        or not _are_flat(shades, numbered)
    ):
        return False
    is_rim = not cv2.erode(white.astype(np.uint8), np.ones((5, 5), np.uint8)).any()
    return is_rim or bool(np.count_nonzero(numbered) > _SMUDGE * np.count_nonzero(white))


def _bright_or_flat(shades: Shades) -> Pixels:
    """Cut shades at half the brightest. Darker regions of one value each are further objects, not a soft edge."""
    bright = shades > int(shades.max()) // 2
    dim = (shades > 0) & ~bright
    if shades.min() > 0 or not _are_flat(shades, dim):
        return bright
    is_smudge = shades[dim].max() <= _DARK and np.count_nonzero(dim) <= _SMUDGE * np.count_nonzero(bright)
    return bright if is_smudge else bright | dim


def _are_flat(shades: Shades, chosen: Pixels) -> bool:
    """Whether there are chosen pixels, and they form solid regions of a few values."""
    if not chosen.any() or not _has_few_levels(shades):
        return False
    corner = shades[:-1, :-1]
    blocks = chosen[:-1, :-1] & (corner == shades[1:, :-1]) & (corner == shades[:-1, 1:]) & (corner == shades[1:, 1:])
    return bool(np.count_nonzero(blocks) >= _SOLID * np.count_nonzero(chosen))


def _has_few_levels(shades: Shades) -> bool:
    """A region's value shows where a row enters it, which spares sorting every pixel."""
    entered = shades[:, 1:][shades[:, 1:] != shades[:, :-1]]
    return len(np.union1d(shades[:, 0], entered)) <= _MOST_LEVELS


def _require_size(file: Path, own: tuple[int, ...], size: tuple[int, ...]) -> None:
    if own != size:
        raise InputError(f"{file} is {own[1]}x{own[0]} and its frame is {size[1]}x{size[0]}")
