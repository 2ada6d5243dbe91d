"""What a written video keeps of its source beside the pictures: the sound, the start offset and the timecode."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import groupby
from typing import Any, cast

import av
import numpy as np
from av.container import InputContainer, OutputContainer
from numpy.typing import NDArray

from sayseg.pipeline.video.survey import LONGEST_GAP, is_joinable, timecode_of
from sayseg.stages.video import Origin

_RATES, _OTHER_RATE = (44_100, 48_000), 48_000  # every player takes these
_LAYOUTS = {1: "mono", 6: "5.1"}  # any other number of channels is mixed to stereo
_JITTER = 0.04  # seconds: timestamps are rounded, so a smaller gap or overlap is none


def start_offset(source: InputContainer, origin: Origin) -> float:
    """When the first frame is shown. A trimmed video starts at 0, and players count a broadcast from its beginning."""
    if origin.frame:
        return 0.0
    return max(0.0, origin.seconds - is_joinable(source) * (source.start_time or 0) / av.time_base)


def timecode(source: InputContainer, origin: Origin) -> str | None:
    """Return the first written frame's timecode."""
    stream = cast(av.VideoStream, source.streams.best("video"))
    given = re.fullmatch(r"(\d+):(\d+):(\d+)([:;.])(\d+)", timecode_of(source) or "")
    if not given or not (rate := round(float(stream.guessed_rate or 0))):
        return None
    hours, minutes, seconds, frames = map(int, given.group(1, 2, 3, 5))
    # Drop-frame timecode skips this many numbers each minute, except in every tenth.
    dropped = 0 if given[4] == ":" else rate // 15
    minutes += 60 * hours
    count = (60 * minutes + seconds) * rate + frames - dropped * (minutes - minutes // 10) + origin.frame
    tens, rest = divmod(count, 600 * rate - 9 * dropped)
    seconds, frames = divmod(count + dropped * (9 * tens + max(0, rest - dropped) // (60 * rate - dropped)), rate)
    return f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{given[4]}{frames:02}"


class Soundtrack:
    """Encodes the source's sound in step with the pictures, so that neither has to be held in memory."""

    def __init__(self, source: InputContainer, target: OutputContainer, codec: str, shift: float, end: float) -> None:
        """The source's clock is ``shift`` seconds ahead of the target's, on which the sound stops at ``end``."""
        sound = cast(av.AudioStream, source.streams.best("audio"))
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


def has_sound(source: InputContainer) -> bool:
    sound = source.streams.best("audio")
    return isinstance(sound, av.AudioStream) and bool(sound.codec_context and sound.codec_context.sample_rate)


def _timed(source: InputContainer, sound: av.AudioStream, shift: float) -> Iterator[tuple[float, av.AudioFrame]]:
    """Yield the frames that sound after 0, with their times. Joined pieces follow one another, as their pictures do."""
    expected = None
    with suppress(av.FFmpegError):  # damage that lies beyond the pictures
        for packet in source.demux(sound):
            with suppress(av.InvalidDataError):  # a player goes on, too
                for frame in sound.decode(packet):
                    time = (expected or 0.0) if frame.time is None else frame.time - shift
                    if is_joinable(source) and expected is not None and not -_JITTER < time - expected <= LONGEST_GAP:
                        shift, time = shift + time - expected, expected
                    if (expected := time + frame.samples / frame.rate) > 0:
                        yield time, frame
