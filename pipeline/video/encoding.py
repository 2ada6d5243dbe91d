"""Writing a video file that keeps its source's timing and sound."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from sayseg.pipeline.files import atomic_file
from sayseg.pipeline.video.clock import nominal_rate, start_offset, timecode
from sayseg.pipeline.video.soundtrack import Soundtrack, sound_tracks
from sayseg.stages.video import Origin, Picture

_TICK = Fraction(1, 90_000)
_BT709 = 1


@dataclass(frozen=True)
class Codec:
    container: str
    name: str
    pixels: str
    options: Mapping[str, str]
    sound: str


# Without B-frames packets come in the order they are shown, so each can be told how long it lasts.
H264 = Codec("mp4", "libx264", "yuv420p", {"preset": "veryfast", "crf": "21", "bf": "0"}, "aac")


def prores(width: int) -> Codec:
    """ProRes 4444. FFmpeg's quicker encoder takes only even widths."""
    return Codec("mov", "prores_ks" if width % 2 else "prores_aw", "yuv444p10le", {"profile": "4"}, "pcm_s16le")


def write_movie(
    path: Path,
    pictures: Iterable[Picture],
    size: tuple[int, int],
    times: Sequence[float],
    codec: Codec,
    origin: Origin | None,
) -> None:
    """Pictures are RGB or grey. ``times`` has when each appears and, last, when the video ends."""
    with ExitStack() as stack:
        source = stack.enter_context(av.open(origin.file.absolute())) if origin else None
        draft = stack.enter_context(atomic_file(path))
        container = stack.enter_context(av.open(draft.absolute(), "w", codec.container, {"movflags": "+faststart"}))
        first = timecode(source, origin) if source and origin else None
        # A timecode counts at the nominal rate, even if frames were dropped.
        mean_rate = (len(times) - 1) / times[-1]
        rate = Fraction(nominal_rate(source) if source and first else mean_rate).limit_denominator(1001)
        stream = cast(av.VideoStream, container.add_stream(codec.name, rate, dict(codec.options)))
        encoder = stream.codec_context
        encoder.pix_fmt, (encoder.height, encoder.width) = codec.pixels, size
        stream.time_base = encoder.time_base = _TICK
        encoder.colorspace, encoder.thread_type = _BT709, "AUTO"
        if first:
            stream.metadata["timecode"] = first
        offset, sounds = 0.0, []
        if source and origin:
            offset = start_offset(source, origin)
            for track in sound_tracks(source):
                own = stack.enter_context(av.open(origin.file.absolute()))  # each track is read at its own pace
                shift, end = origin.seconds - offset, offset + times[-1]
                sounds.append(Soundtrack(own, track, container, codec.sound, shift, end))
        ticks = [round((offset + time) / _TICK) for time in times]
        durations, converter = iter(np.diff(ticks).tolist()), VideoReformatter()

        def encode(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = next(durations)
                container.mux(packet)

        for picture, tick in zip(pictures, ticks, strict=False):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24" if picture.ndim == 3 else "gray")
            frame = converter.reformat(
                frame, format=codec.pixels, dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG
            )
            frame.pts, frame.time_base = tick, _TICK
            encode(frame)
            for sound in sounds:
                sound.write_until(float(tick * _TICK))
        encode(None)
        for sound in sounds:
            sound.finish()
