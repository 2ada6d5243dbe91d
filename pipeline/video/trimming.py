"""A part of a video, from --start to --end."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

from sayseg.errors import InputError, UsageError
from sayseg.pipeline.video.movie import Damaged
from sayseg.stages.video import Origin, Picture, Video

Moment = int | float
"""A whole number counts frames from 0. A float is seconds."""

_TIME = re.compile(r"((?:\d+:){0,2}\d+(?:\.\d+)?)s?")
_ROUNDING = 1e-6  # seconds


@dataclass(frozen=True)
class Span:
    start: Moment = 0
    end: Moment | None = None
    """The first moment that is left out."""

    @classmethod
    def given(cls, start: Moment | str | None, end: Moment | str | None) -> Self:
        span = cls(_moment(start or 0), None if end is None else _moment(end))
        if span.end == 0 or (type(span.start) is type(span.end) and span.start >= (span.end or 0)):
            raise UsageError(f"--end {end} is not after --start {start or 0}")
        return span

    def of(self, open_video: Callable[[], Video]) -> tuple[Video, Video]:
        """Return the whole video and this part of it. A damaged video will do if the part ends before the damage."""
        try:
            whole = open_video()
        except Damaged as damaged:
            whole = damaged.intact
            last = len(whole.frames) if isinstance(self.end, int) else whole.times[-1] + _ROUNDING
            if self.end is None or self.end > last:
                raise
        length = len(whole.frames)
        start, end = (
            at if isinstance(at, int) else bisect_left(whole.times, at - _ROUNDING)
            for at in (self.start, length if self.end is None else self.end)
        )
        if not (kept := range(length)[start:end]):
            raise InputError(f"no frame is between --start and --end: it has {length}, in {whole.times[-1]:.1f} s")
        return whole, trimmed(whole, kept)


def trimmed(whole: Video, kept: range) -> Video:
    return whole if len(kept) == len(whole.frames) else _Part(whole, kept)


class _Part(Video):
    """Its frames keep their names."""

    whole: Video

    def __init__(self, whole: Video, kept: range) -> None:
        self.whole, self._kept, self.name, self.size = whole, kept, whole.name, whole.size
        self.frames = whole.frames[kept.start : kept.stop]
        skipped = whole.times[kept.start]
        self.times = [time - skipped for time in whole.times[kept.start : kept.stop + 1]]
        self.digest = f"{whole.digest} {kept.start}:{kept.stop}"
        self.origin = whole.origin and Origin(whole.origin.file, whole.origin.seconds + skipped, kept.start)

    def read(self, indices: Sequence[int]) -> Iterator[Picture]:
        return self.whole.read([self._kept[index] for index in indices])


def _moment(given: Moment | str) -> Moment:
    if (text := str(given).strip()).isdecimal():
        return int(text)
    if not (time := _TIME.fullmatch(text)):
        raise UsageError(f"{given!r} is neither a frame's number, like 120, nor a time, like 4s or 1:30.5")
    return reduce(lambda seconds, part: 60 * seconds + float(part), time[1].split(":"), 0.0)
