"""The start offset and the timecode that a written video takes from its source."""

import re
from typing import cast

import av
from av.container import InputContainer

from sayseg.pipeline.video.probe import is_joinable, timecode_of
from sayseg.stages.video import Origin


def nominal_rate(source: InputContainer) -> float:
    return float(cast(av.VideoStream, source.streams.best("video")).guessed_rate or 0)


def start_offset(source: InputContainer, origin: Origin) -> float:
    """When the first frame is shown. A trimmed video starts at 0, and players count a broadcast from its beginning."""
    if origin.frame:
        return 0.0
    return max(0.0, origin.seconds - is_joinable(source) * (source.start_time or 0) / av.time_base)


def timecode(source: InputContainer, origin: Origin) -> str | None:
    """Return the first written frame's timecode."""
    stream = cast(av.VideoStream, source.streams.best("video"))
    given = re.fullmatch(r"(\d+):(\d+):(\d+)([:;.])(\d+)", timecode_of(source) or "")
    if not given or not (rate := round(nominal_rate(source))):
        return None
    hours, minutes, seconds, frames = map(int, given.group(1, 2, 3, 5))
    # Drop-frame timecode skips this many numbers each minute, except in every tenth.
    dropped = 0 if given[4] == ":" else rate // 15
    minutes += 60 * hours
    count = (60 * minutes + seconds) * rate + frames - dropped * (minutes - minutes // 10)
    if origin.frame:  # by the time that has passed, as a camera may have dropped frames
        began = (stream.start_time or 0) * float(stream.time_base or 0)
        count += round((origin.seconds - began) * nominal_rate(source))
    tens, rest = divmod(count, 600 * rate - 9 * dropped)
    seconds, frames = divmod(count + dropped * (9 * tens + max(0, rest - dropped) // (60 * rate - dropped)), rate)
    return f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{given[4]}{frames:02}"
