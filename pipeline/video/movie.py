"""A video file, read forwards or backwards."""

import math
import zlib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice, pairwise
from operator import neg
from pathlib import Path
from shutil import disk_usage
from tempfile import SpooledTemporaryFile, gettempdir
from typing import Any, cast

import av
import numpy as np
from av.container import InputContainer
from av.sidedata.sidedata import Type as SideData

from sayseg.errors import InputError
from sayseg.pipeline.video.limits import MOST_FRAMES, require_within_limits
from sayseg.stages.step import Memory
from sayseg.stages.video import Picture, numbered

_BACKWARDS_BYTES = 128 << 20  # codecs only run forwards, so going backwards holds this much in memory, then uses a file
_USUAL_RATE = 25


class Movie:
    """Headers are often wrong about length, so the file is decoded once and what it held is cached."""

    def __init__(self, name: str, file: Path, memory: Memory) -> None:
        self.name, self._file = name, file
        self.digest = memory.digest([file])
        survey = memory.remember("videos", ["movie", 1, self.digest], self._survey)
        self._stamps, self._marks, self._keyframes = survey["stamps"], survey["marks"], survey["keyframes"]
        self._stretched, self._matrix = survey["stretched"], survey["matrix"]
        self.frames: Sequence[str] = numbered(len(self._marks))
        self.times: Sequence[float] = survey["times"]
        width, height = self._stretched
        self.size = (height, width) if self._matrix[0] else (width, height)

    def read(self, indices: Sequence[int]) -> Iterator[Picture]:
        if len(indices) < 2 or indices[0] < indices[-1]:
            yield from self._read_forwards(indices)
            return
        shape, done = (*self.size, 3), 0
        each = math.prod(shape)
        while done < len(indices):
            # A run reaches down to a keyframe, or a long group of pictures would be decoded again for each run in it.
            least = min(len(indices), done + max(1, _BACKWARDS_BYTES // each))
            whole = bisect_right(indices, -self._keyframe_before(indices[least - 1]), key=neg)
            run = indices[done : max(least, min(whole, done + disk_usage(gettempdir()).free // (4 * each)))]
            with SpooledTemporaryFile(_BACKWARDS_BYTES) as spool:
                for picture in self._read_forwards(run[::-1]):
                    spool.write(picture.data)
                for place in reversed(range(len(run))):
                    spool.seek(place * each)
                    yield np.frombuffer(spool.read(each), np.uint8).reshape(shape)
            done += len(run)

    def _keyframe_before(self, index: int) -> int:
        return self._keyframes[bisect_right(self._keyframes, index) - 1]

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
        """Decode from a keyframe on, checking that each frame is the one the survey saw."""
        done = 0
        with _opened(self._file) as (container, stream):
            if start:
                container.seek(self._stamps[start], stream=stream)
            for index, frame in enumerate(container.decode(stream), start):
                if index not in (start, indices[done]):
                    continue
                if (frame.pts, _mark(frame)) != (self._stamps[index], self._marks[index]):
                    break
                if index == indices[done]:
                    yield self._displayed(frame)
                    if (done := done + 1) == len(indices):
                        return
        raise InputError(f"{self._file} changed while it was being read")

    def _displayed(self, frame: av.VideoFrame) -> Picture:
        width, height = self._stretched
        picture = frame.to_ndarray(width=width, height=height, format="rgb24")
        a, b, c, d = self._matrix  # a stored (x, y) is shown at (ax + cy, bx + dy)
        return np.ascontiguousarray(picture[::d, ::a] if a else picture.swapaxes(0, 1)[::b, ::c], np.uint8)

    def _survey(self) -> dict[str, Any]:
        survey: dict[str, Any] = {"stamps": [], "marks": [], "keyframes": [0]}
        reached = last_duration = 0.0
        with _opened(self._file) as (container, stream):
            decoder = stream.codec_context
            require_within_limits(self._file, decoder.height, decoder.width, _length(self._file, container, stream))
            for packet in container.demux():
                if packet.pts is not None and packet.time_base:
                    reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                if packet.stream is not stream:
                    continue
                if packet.is_corrupt:
                    raise InputError(f"{self._file} is truncated or damaged after frame {len(survey['marks'])}")
                for frame in stream.decode(packet):
                    if not survey["marks"]:
                        width = round(frame.width * (stream.sample_aspect_ratio or 1))
                        survey |= {"stretched": [width, frame.height], "matrix": _orientation(frame)}
                    elif frame.key_frame and frame.pts is not None:
                        survey["keyframes"].append(len(survey["marks"]))
                    survey["stamps"].append(frame.pts)
                    survey["marks"].append(_mark(frame))
                    last_duration = frame.duration
                    require_within_limits(self._file, frame.height, frame.width, len(survey["marks"]))
            if not survey["marks"]:
                raise InputError(f"{self._file} holds no frames")
            interval = float(1 / (stream.guessed_rate or _USUAL_RATE))
            # Matroska drops a cut packet without a word, but states its true duration.
            promised = (container.duration or 0) / av.time_base if "matroska" in container.format.name else 0
            if reached < promised - max(0.25, 2 * interval):
                raise InputError(f"{self._file} is truncated: it holds {reached:.1f} s of {promised:.1f} s")
            survey["times"] = _times(survey["stamps"], last_duration, float(stream.time_base or 0), interval)
        return survey


def promised_length(file: Path) -> int:
    """Return the number of frames that the header suggests, or 0."""
    with suppress(InputError), _opened(file) as opened:
        return _promised(*opened)
    return 0


def _length(file: Path, container: InputContainer, stream: av.VideoStream) -> int:
    """A header that promises too many frames may be wrong, so then the packets are counted, which is quick."""
    if (promised := _promised(container, stream)) <= MOST_FRAMES:
        return promised
    with _opened(file) as (again, own):
        return sum(1 for packet in islice(again.demux(own), MOST_FRAMES + 1) if packet.size)


def _promised(container: InputContainer, stream: av.VideoStream) -> int:
    return stream.frames or round((container.duration or 0) / av.time_base * (stream.average_rate or _USUAL_RATE))


@contextmanager
def _opened(file: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        with av.open(file.absolute()) as container:
            if not isinstance(stream := container.streams.best("video"), av.VideoStream):
                raise InputError(f"{file} holds no video")
            stream.codec_context.thread_type = "AUTO"
            yield container, stream
    except av.FFmpegError as error:
        raise InputError(f"{file} is empty, truncated or not a video: {error.strerror}") from error


def _mark(frame: av.VideoFrame) -> int:
    """A checksum of a sample of the frame's stored bytes, without the padding that ends each row."""
    plane = frame.planes[0]
    rows = np.frombuffer(cast(bytes, plane), np.uint8)[: plane.height * abs(plane.line_size)].reshape(plane.height, -1)
    return zlib.crc32(rows[::4, : plane.width : 4].tobytes())


def _orientation(frame: av.VideoFrame) -> list[int]:
    """The display matrix, to the nearest quarter turn."""
    if (data := frame.side_data.get(SideData.DISPLAYMATRIX)) is None:
        return [1, 0, 0, 1]
    a, b, _, c, d = np.frombuffer(bytes(data), np.int32)[:5].tolist()
    signs = [-1 if value < 0 else 1 for value in (a, b, c, d)]
    return [signs[0], 0, 0, signs[3]] if abs(a) >= abs(b) else [0, signs[1], signs[2], 0]


def _times(stamps: Sequence[Any], last_duration: float, tick: float, interval: float) -> list[float]:
    if None in stamps or not tick or any(a >= b for a, b in pairwise(stamps)):
        return [index * interval for index in range(len(stamps) + 1)]
    times = [(stamp - stamps[0]) * tick for stamp in stamps]
    return [*times, times[-1] + (last_duration * tick or interval)]
