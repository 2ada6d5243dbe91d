"""Carrying a source's sound over into a written video."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, cast

import av
import numpy as np
from av.container import InputContainer, OutputContainer
from numpy.typing import NDArray

from sayseg.pipeline.video.probe import LONGEST_GAP, is_joinable, opened

_RATES, _OTHER_RATE = (44_100, 48_000), 48_000  # every player takes these
_LAYOUTS = {1: "mono", 6: "5.1", 8: "7.1"}  # any other number of channels is mixed to stereo
_LEAD = 1.0  # seconds by which a recording's sound may begin before or after its pictures
_JITTER = 0.02  # seconds: timestamps are rounded, so a smaller gap or overlap is none


class Soundtrack:
    """Encodes the source's sound in step with the pictures, so that neither has to be held in memory."""

    def __init__(
        self, source: InputContainer, track: int, target: OutputContainer, codec: str, shift: float, end: float
    ) -> None:
        """The source's clock is ``shift`` seconds ahead of the target's, on which the sound stops at ``end``."""
        sound = cast(av.AudioStream, source.streams[track])
        decoder = sound.codec_context
        self._rate = decoder.sample_rate if decoder.sample_rate in _RATES else _OTHER_RATE
        self._layout = _LAYOUTS.get(decoder.layout.nb_channels, "stereo")
        self._stream = cast(av.AudioStream, target.add_stream(codec, self._rate, layout=self._layout))
        self._target, self._end = target, round(end * self._rate)
        self._pieces = self._resampled(_timed(source, sound, shift))
        self._next: int | None = None  # the place of the next sample to be written

    def write_until(self, seconds: float) -> None:
        while (self._next or 0) < min(seconds * self._rate, self._end) and (piece := next(self._pieces, None)):
            place, samples = piece
            if self._next is None:
                self._next = max(0, place)
            elif abs(place - self._next) < _JITTER * self._rate:
                place = self._next
            while self._next < min(place, self._end):  # a gap in the source
                self._write(np.zeros((len(samples), min(place - self._next, self._rate)), np.float32))
            self._write(samples[:, max(0, self._next - place) :])

    def finish(self) -> None:
        self.write_until(math.inf)
        self._target.mux(self._stream.encode(None))

    def _write(self, samples: NDArray[Any]) -> None:
        assert self._next is not None
        if (samples := samples[:, : max(0, self._end - self._next)]).size:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", self._layout)
            frame.sample_rate, frame.time_base, frame.pts = self._rate, Fraction(1, self._rate), self._next
            self._target.mux(self._stream.encode(frame))
            self._next += frame.samples

    def _resampled(self, frames: Iterator[tuple[float, av.AudioFrame]]) -> Iterator[tuple[int, NDArray[Any]]]:
        """Yield (channels, samples) arrays, each after its place. A broadcast may change its format on the way."""
        for _, run in groupby(frames, lambda timed: (timed[1].format.name, timed[1].layout.name, timed[1].rate)):
            resampler = av.AudioResampler("fltp", self._layout, self._rate)
            for time, frame in run:
                frame.pts = None
                if pieces := [piece.to_ndarray() for piece in resampler.resample(frame)]:
                    yield round(time * self._rate), np.concatenate(pieces, 1)


def sound_tracks(source: InputContainer) -> list[int]:
    """Return the index of each stream of sound that FFmpeg can decode."""
    return [sound.index for sound in source.streams.audio if sound.codec_context and sound.codec_context.sample_rate]


@dataclass
class _Piece:
    """One of the recordings that a file was joined from."""

    position: int
    """Of its first picture, in bytes."""
    first: float
    end: float
    """When its pictures begin and end, on its own clock."""
    jump: float = 0.0
    """How far that clock is ahead of the first piece's."""


def _pieces(source: InputContainer) -> list[_Piece]:
    if not is_joinable(source):
        return [_Piece(0, 0, math.inf)]
    pieces, before = list[_Piece](), math.inf
    with opened(Path(source.name)) as (again, pictures):
        interval = 1 / float(pictures.guessed_rate or math.inf)
        for packet in again.demux(pictures):
            if packet.pts is None or packet.dts is None or not packet.time_base:
                continue
            shown, decoded = float(packet.pts * packet.time_base), float(packet.dts * packet.time_base)
            if not 0 < decoded - before <= LONGEST_GAP:
                pieces.append(_Piece(packet.pos or 0, shown, shown))
            piece, before = pieces[-1], decoded
            piece.first, piece.end = min(piece.first, shown), max(piece.end, shown + interval)
    for earlier, later in pairwise(pieces):
        later.jump = earlier.jump + later.first - earlier.end
    return pieces or [_Piece(0, 0, math.inf)]


def _timed(source: InputContainer, sound: av.AudioStream, shift: float) -> Iterator[tuple[float, av.AudioFrame]]:
    """Yield the frames that sound after 0, with their times. Each piece's sound moves with its pictures."""
    pieces = _pieces(source)
    piece, expected, position = pieces[0], 0.0, 0
    with suppress(av.FFmpegError):  # damage that lies beyond the pictures
        for packet in source.demux(sound):
            position = packet.pos or position
            with suppress(av.InvalidDataError):  # a player goes on, too
                for frame in sound.decode(packet):
                    time = expected if frame.time is None else frame.time
                    if abs(time - expected) > _JITTER:
                        piece = _piece_at(pieces, position, time)
                    expected = time + frame.samples / frame.rate
                    if expected - piece.jump > shift and (time < piece.end or piece is pieces[-1]):
                        yield time - piece.jump - shift, frame


def _piece_at(pieces: Sequence[_Piece], position: int, time: float) -> _Piece:
    """Sound may lie a little before its piece's first picture, so the time decides between two neighbours."""
    following = bisect_right(pieces, position, key=lambda piece: piece.position)
    if following == len(pieces) or not following:
        return pieces[min(following, len(pieces) - 1)]
    before, after = pieces[following - 1 : following + 1]
    is_early = after.position - position < position - before.position and abs(time - after.first) < _LEAD
    return after if is_early else before
