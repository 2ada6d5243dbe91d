"""Videos that are pictures already: frame files, or an array."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, ImageOps

from sayseg.errors import InputError, UsageError
from sayseg.pipeline.video.limits import require_within_limits
from sayseg.stages.mask_files import opened
from sayseg.stages.step import Memory
from sayseg.stages.video import Picture, numbered

_RATE = 12  # pictures carry no timing; this lies between full-rate frames and the benchmarks' every fifth
_SIDEWAYS = (5, 6, 7, 8)  # the EXIF orientations that swap height and width


class FrameFiles:
    def __init__(self, name: str, files: Sequence[Path], memory: Memory) -> None:
        self.name, self._files = name, files
        self.frames: Sequence[str] = [file.stem for file in files]
        self.times: Sequence[float] = _steady(len(files))
        seen: dict[str, Path] = {}
        for file in files:
            if (twin := seen.setdefault(file.stem.casefold(), file)) != file:
                raise InputError(f"{twin} and {file.name} are the same frame twice: remove one")
        require_within_limits(files[0].parent if files[1:] else files[0], *size_of(files[0]), len(files))
        self.digest = memory.digest(files)
        height, width = memory.remember("videos", ["pictures", 1, self.digest], self._measure)
        self.size = (height, width)

    def read(self, indices: Sequence[int]) -> Iterator[Picture]:
        for index in indices:
            with opened(self._files[index]) as stored:
                image = ImageOps.exif_transpose(stored)
                if image.mode == "I;16":  # converting would clip it, not scale it
                    image = image.point(lambda value: value / 256)
                picture = np.asarray(image.convert("RGB"))
            yield picture

    def _measure(self) -> tuple[int, int]:
        size = size_of(self._files[0])
        for file in self._files[1:]:
            if (other := size_of(file)) != size:
                raise InputError(f"{file} is {other[1]}x{other[0]} and the frames before it are {size[1]}x{size[0]}")
        return size


class FrameArray:
    def __init__(self, name: str, array: Picture) -> None:
        if array.dtype != np.uint8 or array.ndim not in (3, 4) or array.shape[-1] != 3 or not array.size:
            raise UsageError(f"frames must be uint8 RGB, (T, H, W, 3) or (H, W, 3), not {array.dtype} {array.shape}")
        length, height, width, _ = (array := array if array.ndim == 4 else array[None]).shape
        require_within_limits("the array", height, width, length)
        self.name, self._array = name, np.ascontiguousarray(array)
        self.frames: Sequence[str] = numbered(length)
        self.times: Sequence[float] = _steady(length)
        self.size = (height, width)
        self.digest = f"{height}x{width} {hashlib.sha256(self._array.data).hexdigest()}"

    def read(self, indices: Sequence[int]) -> Iterator[Picture]:
        return (self._array[index] for index in indices)


def size_of(file: Path) -> tuple[int, int]:
    with opened(file) as image:
        sideways = image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS
        return (image.width, image.height) if sideways else (image.height, image.width)


def _steady(length: int) -> list[float]:
    return [index / _RATE for index in range(length + 1)]
