"""A video file, read forwards or backwards."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import av
import numpy as np

from sayseg.errors import InputError
from sayseg.pipeline.video.backwards import read_either_way
from sayseg.pipeline.video.probe import VideoInfo, frame_checksum, frames_of, opened, probe
from sayseg.pipeline.video.tone_mapping import HLG, PQ, tone_mapped
from sayseg.stages.step import Cache
from sayseg.stages.video import Origin, Picture, Video, numbered

_PROBE_VERSION = 2


class Damaged(InputError):
    def __init__(self, message: str, intact: Video) -> None:
        super().__init__(message)
        self.intact = intact
        """The frames before the damage."""


class Movie(Video):
    def __init__(self, name: str, file: Path, cache: Cache) -> None:
        self.name, self._file, content = name, file, cache.digest([file])
        stored = cache.get_or_compute("videos", ["movie", _PROBE_VERSION, content], lambda: vars(probe(file)))
        self._info = found = VideoInfo(**stored)
        self._is_hdr = found.transfer in (HLG, PQ)
        self.digest = f"{content} tone-mapped" if self._is_hdr else content
        self.frames = numbered(len(found.marks))
        self.times = found.times
        self.origin = None if found.is_plain else Origin(file, found.start)
        width, height = found.stretched
        self.size = (height, width) if found.matrix[0] else (width, height)
        if found.damage:
            intact = len(self.frames)
            raise Damaged(f"{file} {found.damage} after {intact} frames: --end {intact} takes those", self)

    def read(self, indices: Sequence[int]) -> Iterator[Picture]:
        return read_either_way(self._read_forwards, self._keyframe_before, self.size, indices)

    def _keyframe_before(self, index: int) -> int:
        keyframes = self._info.keyframes
        return keyframes[bisect_right(keyframes, index) - 1]

    def _read_forwards(self, indices: Sequence[int]) -> Iterator[Picture]:
        """Seek to the first frame. Where a container seeks wrongly or not at all, decode from its beginning."""
        done = 0
        if indices and (start := self._keyframe_before(indices[0])):
            with suppress(InputError):
                for picture in self._decode(start, indices):
                    done += 1
                    yield picture
        if done < len(indices):
            yield from self._decode(0, indices[done:])

    def _decode(self, start: int, indices: Sequence[int]) -> Iterator[Picture]:
        """Decode from a keyframe on, checking that each frame is the one that probing saw."""
        done, stamps, marks = 0, self._info.stamps, self._info.marks
        with opened(self._file) as (container, stream):
            if start:
                container.seek(stamps[start], stream=stream)
            for index, frame in enumerate(frames_of(container, stream), start):
                if index not in (start, indices[done]):
                    continue
                if (frame.pts, frame_checksum(frame)) != (stamps[index], marks[index]):
                    break
                if index == indices[done]:
                    yield self._displayed(frame)
                    if (done := done + 1) == len(indices):
                        return
        raise InputError(f"{self._file} changed while it was being read")

    def _displayed(self, frame: av.VideoFrame) -> Picture:
        width, height = self._info.stretched
        try:
            picture = frame.to_ndarray(width=width, height=height, format="rgb48le" if self._is_hdr else "rgb24")
        except av.FFmpegError as error:
            raise InputError(f"{self._file} has a colour space that FFmpeg cannot convert to RGB") from error
        if self._is_hdr:
            picture = tone_mapped(picture, self._info.transfer, int(frame.color_primaries))
        a, b, c, d = self._info.matrix  # a stored (x, y) is shown at (ax + cy, bx + dy)
        return np.ascontiguousarray(picture[::d, ::a] if a else picture.swapaxes(0, 1)[::b, ::c], np.uint8)
