"""Videos that are pictures already: frame files, the pages of one file, or an array."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from sayseg.errors import InputError, UsageError
from sayseg.pipeline.video.backwards import read_either_way
from sayseg.pipeline.video.limits import require_within_limits
from sayseg.pipeline.video.probe import opened as opened_as_video
from sayseg.pipeline.video.tone_mapping import HLG, PQ, tone_mapped
from sayseg.stages.picture_files import Levels, as_rgb, displayed_size, extremes_of, levels_for, opened
from sayseg.stages.step import Cache
from sayseg.stages.video import Picture, Video, numbered

_VERSION = 2
_RATE = 12  # pictures carry no timing; this lies between full-rate frames and the benchmarks' every fifth
_WITH_FRAMES = "AVIF", "PNG", "TIFF", "WEBP"  # the further pictures in a JPEG or a HEIC are previews and depth maps
_PREVIEW = 1  # the flag of a TIFF page that is a smaller copy of another


class FrameFiles(Video):
    def __init__(self, name: str, files: Sequence[Path], cache: Cache) -> None:
        self.name, self._files = name, files
        self.frames = [file.stem for file in files]
        self.times = _steady(len(files))
        seen: dict[str, Path] = {}
        for file in files:
            if (twin := seen.setdefault(file.stem.casefold(), file)) != file:
                raise InputError(f"{twin} and {file.name} are the same frame twice: remove one")
        require_within_limits(files[0].parent, 0, 0, len(files))
        content = cache.digest(files)
        height, width, extremes, is_hdr = cache.get_or_compute("videos", ["pictures", _VERSION, content], self._measure)
        self.size, self._levels = (height, width), levels_for(extremes)
        self.digest = f"{content} {self._levels}" if extremes else content
        self.digest += " tone-mapped" if is_hdr else ""

    def read(self, indices: Sequence[int]) -> Iterator[Picture]:
        for index in indices:
            with opened(self._files[index]) as image:
                picture = _shown(image, self._levels, _hdr_coding(self._files[index], image))
            yield picture

    def _measure(self) -> tuple[int, int, list[float], bool]:
        """Return the size, the range of the values if they are deep, and whether any frame is HDR."""
        size, extremes, is_hdr = None, list[float](), False
        for file in self._files:
            with opened(file) as image:
                size = _same_size(str(file), image, size)
                extremes += extremes_of(image)
                is_hdr = is_hdr or bool(_hdr_coding(file, image))
                if len(_pages(image)) > 1:
                    raise InputError(f"{file} has several frames, and lies among single ones: move it elsewhere")
        assert size
        return *size, _ends(extremes), is_hdr


class Animation(Video):
    """An animated WebP, PNG or AVIF, or a TIFF with several pages."""

    def __init__(self, name: str, file: Path, cache: Cache) -> None:
        self.name, self._file = name, file
        self.digest = f"{cache.digest([file])} animated"
        found = cache.get_or_compute("videos", ["animation", _VERSION, self.digest], self._measure)
        self._pages, self.size = found["pages"], (found["size"][0], found["size"][1])
        self.frames = numbered(len(self._pages))
        self.times = found["times"]
        self._levels = levels_for(found["extremes"])

    def read(self, indices: Sequence[int]) -> Iterator[Picture]:
        return read_either_way(self._read_forwards, lambda index: 0, self.size, indices)

    def _read_forwards(self, indices: Sequence[int]) -> Iterator[Picture]:
        with opened(self._file) as image:
            coding = _hdr_coding(self._file, image)
            for index in indices:
                image.seek(self._pages[index])
                yield _shown(image, self._levels, coding)

    def _measure(self) -> dict[str, Any]:
        size, durations, extremes = None, [], list[float]()
        with opened(self._file) as image:
            require_within_limits(self._file, 0, 0, len(pages := _pages(image)))
            for page in pages:
                image.seek(page)
                size = _same_size(f"page {page + 1} of {self._file}", image, size)
                image.load()  # a WebP tells a frame's duration only then
                durations.append(image.info.get("duration", 0) / 1000 or 1 / _RATE)
                extremes += extremes_of(image)
        times = [*accumulate(durations, initial=0.0)]
        return {"pages": pages, "size": size, "times": times, "extremes": _ends(extremes)}


class FrameArray(Video):
    def __init__(self, name: str, array: Picture) -> None:
        if array.dtype != np.uint8 or array.ndim not in (3, 4) or array.shape[-1] != 3 or not array.size:
            raise UsageError(f"frames must be uint8 RGB, (T, H, W, 3) or (H, W, 3), not {array.dtype} {array.shape}")
        length, height, width, _ = (array := array if array.ndim == 4 else array[None]).shape
        require_within_limits("the array", height, width, length)
        self.name, self._array = name, np.ascontiguousarray(array)
        self.frames = numbered(length)
        self.times = _steady(length)
        self.size = (height, width)
        self.digest = f"{height}x{width} {hashlib.sha256(self._array.data).hexdigest()}"

    def read(self, indices: Sequence[int]) -> Iterator[Picture]:
        return (self._array[index] for index in indices)


def size_of(file: Path) -> tuple[int, int]:
    with opened(file) as image:
        return displayed_size(image)


def is_animation(file: Path) -> bool:
    """A file that cannot be read is none. Its video says why when it is opened."""
    try:
        with opened(file) as image:
            return len(_pages(image)) > 1
    except InputError:
        return False


def _pages(image: Any) -> list[int]:
    """Return which of the pictures in a file are frames."""
    if image.format not in _WITH_FRAMES or not image.is_animated:
        return [0]
    if image.format != "TIFF":
        poster = image.info.get("default_image", False)  # what an animated PNG shows to viewers that cannot play it
        return [*range(poster, image.n_frames)]
    pages = []
    for page in range(image.n_frames):
        image.seek(page)
        if not image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & _PREVIEW:
            pages.append(page)
    return pages


def _hdr_coding(file: Path, image: Image.Image) -> tuple[int, int] | None:
    """Return the numbers of its transfer characteristics and its primaries, if the picture is HLG or PQ."""
    if image.format == "AVIF":  # Pillow does not pass them on
        with opened_as_video(file) as (_, stream):
            transfer, primaries = stream.codec_context.color_trc, stream.codec_context.color_primaries
    else:
        profile = image.info.get("nclx_profile", {})
        transfer, primaries = profile.get("transfer_characteristics"), profile.get("color_primaries")
    return (transfer, primaries) if transfer in (HLG, PQ) else None


def _shown(image: Image.Image, levels: Levels, hdr_coding: tuple[int, int] | None) -> Picture:
    picture = as_rgb(image, levels)
    return tone_mapped(picture * np.uint16(65_535 // 255), *hdr_coding) if hdr_coding else picture


def _same_size(what: str, image: Image.Image, before: tuple[int, int] | None) -> tuple[int, int]:
    require_within_limits(what, image.height, image.width, 1)  # before the orientation is read, which may decode it
    size = displayed_size(image)
    if before and size != before:
        raise InputError(f"{what} is {size[1]}x{size[0]} and the frames before it are {before[1]}x{before[0]}")
    return size


def _ends(values: Sequence[float]) -> list[float]:
    return [min(values), max(values)] if values else []


def _steady(length: int) -> list[float]:
    return [index / _RATE for index in range(length + 1)]
