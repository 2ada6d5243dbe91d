"""Writing a video file that keeps its source's timing."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from sayseg.pipeline.files import replacing
from sayseg.stages.video import Picture

_TICK = Fraction(1, 90_000)
_BT709 = 1


@dataclass(frozen=True)
class Codec:
    container: str
    name: str
    pixels: str
    options: Mapping[str, str]


# Without B-frames packets come in the order they are shown, so each can be told how long it lasts.
H264 = Codec("mp4", "libx264", "yuv420p", {"preset": "veryfast", "crf": "21", "bf": "0"})


def prores(width: int) -> Codec:
    """ProRes 4444. FFmpeg's quicker encoder takes only even widths."""
    return Codec("mov", "prores_ks" if width % 2 else "prores_aw", "yuv444p10le", {"profile": "4"})


def write_movie(
    path: Path, pictures: Iterable[Picture], size: tuple[int, int], times: Sequence[float], codec: Codec
) -> None:
    """Pictures are RGB or grey. ``times`` has when each appears and, last, when the video ends."""
    ticks = [round(time / _TICK) for time in times]
    with (
        replacing(path) as draft,
        av.open(draft.absolute(), "w", codec.container, {"movflags": "+faststart"}) as container,
    ):
        rate = Fraction((len(times) - 1) / times[-1]).limit_denominator(1001)
        stream = cast(av.VideoStream, container.add_stream(codec.name, rate, dict(codec.options)))
        encoder = stream.codec_context
        encoder.pix_fmt, (encoder.height, encoder.width) = codec.pixels, size
        stream.time_base = encoder.time_base = _TICK
        encoder.colorspace, encoder.thread_type = _BT709, "AUTO"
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
        encode(None)
