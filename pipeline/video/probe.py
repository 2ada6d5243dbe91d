"""What a video file really holds. Headers are often wrong about it, so the file is decoded once."""

import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from itertools import accumulate, islice, pairwise
from pathlib import Path
from typing import Any, cast

import av
import numpy as np
from av.container import InputContainer
from av.sidedata.sidedata import Type as SideData

from sayseg.errors import InputError
from sayseg.pipeline.video.limits import MOST_FRAMES, require_within_limits
from sayseg.pipeline.video.truncation import is_cut_short

_USUAL_RATE = 25
_TRUE_DURATIONS = "matroska,webm", "mxf"  # other headers may be wrong about it
_DAMAGED = "is truncated or damaged"
LONGEST_GAP = 10  # seconds. In a stream that may be joined from pieces, a longer one is a joint, as FFmpeg takes it


@dataclass
class VideoInfo:
    stamps: list[Any] = field(default_factory=list)
    marks: list[int] = field(default_factory=list)
    """Each frame's timestamp and checksum."""
    keyframes: list[int] = field(default_factory=lambda: [0])
    times: list[float] = field(default_factory=list)
    start: float = 0.0
    """The first frame's timestamp, in seconds."""
    stretched: list[int] = field(default_factory=list)
    """Width and height with square pixels, before any rotation."""
    matrix: list[int] = field(default_factory=list)
    transfer: int = 0
    is_plain: bool = True
    """Whether it starts at 0, and has neither sound nor a timecode."""
    damage: str | None = None
    """Why the frames end before the video does."""


class _Damage(Exception):
    pass


def probe(file: Path) -> VideoInfo:
    found, last_duration = VideoInfo(), 0
    with opened(file) as (container, stream):
        decoder = stream.codec_context
        require_within_limits(file, decoder.height, decoder.width, _length(file, container, stream))
        tick, interval = float(stream.time_base or 0), _interval(stream)
        try:
            for frame in _intact_frames(container, stream):
                if not found.marks:
                    found.stretched = [round(frame.width * (stream.sample_aspect_ratio or 1)), frame.height]
                    found.matrix, found.transfer = _orientation(frame), int(frame.color_trc)
                elif frame.key_frame and frame.pts is not None:
                    found.keyframes.append(len(found.marks))
                found.stamps.append(frame.pts)
                found.marks.append(frame_checksum(frame))
                last_duration = frame.duration
                require_within_limits(file, frame.height, frame.width, len(found.marks))
        except _Damage as damage:
            found.damage = str(damage)
        if not found.damage and is_cut_short(file, container.format.name):
            found.damage = _DAMAGED
            del found.stamps[-1:], found.marks[-1:]  # the last frame may be decoded from a part of its data
        if not found.marks:
            raise InputError(f"{file} {found.damage or 'holds no frames'}")
        found.times = _times(found.stamps, last_duration, tick, interval, is_joinable(container))
        found.start = (found.stamps[0] or 0) * tick
        found.is_plain = not (found.start or container.streams.audio or timecode_of(container))
    return found


def frames_of(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    """Decode from where the container stands, up to the end or to any damage."""
    with suppress(_Damage):
        yield from _intact_frames(container, stream)


def _intact_frames(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    """A broadcast or a DVD's file may begin, end or be joined anywhere, so there a broken packet is no damage."""
    reached, last_decoded, joinable = 0.0, -math.inf, is_joinable(container)
    damage = None
    for packet in container.demux():
        if packet.is_corrupt and not joinable:
            damage = _DAMAGED
            break
        if packet.pts is not None and packet.time_base:
            reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if packet.stream is not stream or not packet.size:  # an empty packet would end the decoding
            continue
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:
            if joinable:
                continue
            damage = _DAMAGED
            break
        last_decoded = last_decoded if packet.dts is None else packet.dts
        yield from frames
    damage = damage or (None if joinable else _missing_end(container, stream, reached))
    with suppress(av.InvalidDataError) if damage or joinable else nullcontext():
        # No lost frame is shown before the last packet was decoded, so the frames up to then have no gap.
        yield from (f for f in stream.decode(None) if not damage or (f.pts is not None and f.pts <= last_decoded))
    if damage:
        raise _Damage(damage)


def _missing_end(container: InputContainer, stream: av.VideoStream, reached: float) -> str | None:
    """A file that was cut between two packets reads without an error. Only its index or its duration tells."""
    if len(stream.index_entries) and stream.index_entries[-1].pos >= (container.size or 0) > 0:
        return _DAMAGED
    promised = (container.duration or 0) / av.time_base if container.format.name in _TRUE_DURATIONS else 0
    if reached < promised - max(0.25, 2 * _interval(stream)):
        return f"is meant to last {promised:.1f} s, and is truncated"
    return None


def _interval(stream: av.VideoStream) -> float:
    return float(1 / (stream.guessed_rate or _USUAL_RATE))


def is_joinable(container: InputContainer) -> bool:
    """Whether files of this kind can be joined end to end, so that timestamps may jump."""
    return bool(container.format.flags & av.format.Flags.ts_discont.value)


def timecode_of(container: InputContainer) -> str | None:
    holders = (*container.streams, container)
    return next((value for each in holders for key, value in each.metadata.items() if key.lower() == "timecode"), None)


def promised_length(file: Path) -> int:
    """Return the number of frames that the header suggests, or 0."""
    with suppress(InputError), opened(file) as both:
        return _promised(*both)
    return 0


@contextmanager
def opened(file: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        with av.open(file.absolute()) as container:
            if not isinstance(stream := container.streams.best("video"), av.VideoStream):
                raise InputError(f"{file} holds no video")
            stream.codec_context.thread_type = "AUTO"
            yield container, stream
    except av.FFmpegError as error:
        raise InputError(f"{file} is empty, truncated or not a video: {error.strerror}") from error


def frame_checksum(frame: av.VideoFrame) -> int:
    """A checksum of a sample of the frame's stored bytes, without the padding that ends each row."""
    plane = frame.planes[0]
    rows = np.frombuffer(cast(bytes, plane), np.uint8)[: plane.height * abs(plane.line_size)].reshape(plane.height, -1)
    return zlib.crc32(rows[::4, : plane.width : 4].tobytes())


def _length(file: Path, container: InputContainer, stream: av.VideoStream) -> int:
    """A header that promises too many frames may be wrong, so then the packets are counted, which is quick."""
    if (promised := _promised(container, stream)) <= MOST_FRAMES:
        return promised
    with opened(file) as (again, own):
        return sum(1 for packet in islice(again.demux(own), MOST_FRAMES + 1) if packet.size)


def _promised(container: InputContainer, stream: av.VideoStream) -> int:
    return stream.frames or round((container.duration or 0) / av.time_base * (stream.average_rate or _USUAL_RATE))


def _orientation(frame: av.VideoFrame) -> list[int]:
    """The display matrix, to the nearest quarter turn."""
    if (data := frame.side_data.get(SideData.DISPLAYMATRIX)) is None:
        return [1, 0, 0, 1]
    a, b, _, c, d = np.frombuffer(bytes(data), np.int32)[:5].tolist()
    signs = [-1 if value < 0 else 1 for value in (a, b, c, d)]
    return [signs[0], 0, 0, signs[3]] if abs(a) >= abs(b) else [0, signs[1], signs[2], 0]


def _times(stamps: Sequence[Any], last_duration: int, tick: float, interval: float, joinable: bool) -> list[float]:
    """Without usable timestamps, the rate is steady."""
    steady = [index * interval for index in range(len(stamps) + 1)]
    if None in stamps or not tick:
        return steady
    steps = [later - earlier for earlier, later in pairwise(stamps)]
    if joinable:
        steps = [step if 0 < step * tick <= LONGEST_GAP else interval / tick for step in steps]
    if any(step <= 0 for step in steps):
        return steady
    times = [ticks * tick for ticks in accumulate(steps, initial=0)]
    return [*times, times[-1] + (last_duration * tick or interval)]
