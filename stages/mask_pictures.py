"""Which pixels of a picture are the object, however a tool or a paint program saved it."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ImageOps

from sayseg.errors import InputError
from sayseg.stages.mask import Pixels
from sayseg.stages.picture_files import as_rgb, displayed_size, is_deep, opened

_DARK = 32  # up to here a grey value is an object's number or a noisy black, not paint
_VOID = 255  # the number of pixels that were not annotated
_VOID_COLOUR = 224, 224, 192  # its colour in the palette of PASCAL VOC and DAVIS
_NOISY = 0.25  # of the frame: so many small values that form no regions are noise, not thin objects
_SOLID = 0.25  # the share of a region's pixels that begin a 2x2 block of one value. In noise it is at most 1/8


def read_mask(file: Path, size: tuple[int, int]) -> Pixels:
    """Return whatever is painted on a black or a transparent background, or numbered as an object."""
    with opened(file) as image:
        _require_size(file, displayed_size(image), size)
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "1":
            return np.asarray(image.convert("L")) > 0
        if image.mode == "F":
            return _painted(file, as_rgb(image)[..., 0])
        if is_deep(image) or (image.mode == "L" and not image.has_transparency_data):
            return _painted(file, np.asarray(image))
        colours = np.asarray(image.convert("RGBA"))
        numbers = np.asarray(image) if image.mode == "P" else None
    red, green, blue, opacity = colours.transpose(2, 0, 1)
    shades = np.maximum(np.maximum(red, green), blue)
    shown = opacity > opacity.max() // 2
    void = (red == _VOID_COLOUR[0]) & (green == _VOID_COLOUR[1]) & (blue == _VOID_COLOUR[2])
    is_coloured_palette = numbers is not None and ((red != green) | (green != blue)).any()
    if numbers is not None and is_coloured_palette and (shades[numbers != _VOID] * shown[numbers != _VOID]).any():
        void |= numbers == _VOID  # beside other objects only: a lone object may have this number
    if not shown.all() and _is_on_transparency(file, shades, shown):
        return shown & ~void
    shades = shades * (shown & ~void)
    # Some of a palette's colours for objects are dark.
    return shades > 0 if is_coloured_palette else _painted(file, shades)


def read_labels(file: Path, size: tuple[int, int] | None = None) -> NDArray[np.uint8]:
    """Return a picture of object numbers, as DAVIS and YouTube-VOS store them."""
    with opened(file) as image:
        _require_size(file, image.size[::-1], size or image.size[::-1])
        if image.mode not in ("P", "L"):
            raise InputError(
                f"{file} has mode {image.mode}, and must hold object numbers, as a palette or grey picture does"
            )
        return np.asarray(image)


def _is_on_transparency(file: Path, shades: NDArray[np.uint8], shown: Pixels) -> bool:
    """Tell paint on a transparent background from a black background in which something was erased."""
    black = shown & (shades <= _DARK)
    if not (shown & ~black).any() and not _holds_numbers(shades * shown):
        if black.mean() > 0.5:
            raise InputError(f"{file} is black with transparent parts, and either may be the object: paint it white")
        return True
    return bool(np.count_nonzero(black) <= np.count_nonzero(~shown))


def _painted(file: Path, shades: NDArray[Any]) -> Pixels:
    darkest, brightest = int(shades.min()), int(shades.max())
    if brightest > _DARK:
        if brightest == _VOID and darkest == 0 and _holds_numbers(shades):
            return (shades > 0) & (shades != _VOID)
        return shades > brightest // 2
    if darkest == 1 and _holds_numbers(shades - 1):
        raise InputError(f"{file} holds the numbers 1 to {brightest} and no 0, so its background is unknown")
    numbered = shades > 0
    is_noisy_black = darkest > 0 or (numbered.mean() > _NOISY and not _holds_numbers(shades))
    return numbered & (not is_noisy_black)


def _holds_numbers(shades: NDArray[Any]) -> bool:
    """Whether there are solid regions of small values, and nothing else but 0 and void."""
    small = (shades > 0) & (shades != _VOID)
    if not small.any() or shades[small].max() > _DARK:
        return False
    corner = shades[:-1, :-1]
    blocks = small[:-1, :-1] & (corner == shades[1:, :-1]) & (corner == shades[:-1, 1:]) & (corner == shades[1:, 1:])
    return bool(np.count_nonzero(blocks) >= _SOLID * np.count_nonzero(small))


def _require_size(file: Path, own: tuple[int, ...], size: tuple[int, ...]) -> None:
    if own != size:
        raise InputError(f"{file} is {own[1]}x{own[0]} and its frame is {size[1]}x{size[0]}")
