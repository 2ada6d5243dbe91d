"""HLG and PQ are shown to the models as an ordinary screen would show the scene."""

from pathlib import Path

import av
import numpy as np
import pillow_heif
import pytest
from av.video.reformatter import ColorRange

from sayseg.pipeline.cache import DiskCache
from sayseg.pipeline.video.finding import find_videos

BT2020 = 9


def hdr_signal(light, transfer):
    """BT.2100's own direction, from light as a multiple of white in BT.709's primaries."""
    nits = 203 * light @ np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]).T
    if transfer == "PQ":
        power = (nits / 10_000) ** (2610 / 16384)
        return ((3424 + 32 * 2413 * power) / (4096 + 32 * 2392 * power)) ** (2523 / 32)
    scene = nits / 1000 * (nits / 1000 @ [0.2627, 0.6780, 0.0593])[..., None] ** (-0.2 / 1.2)
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), 0.17883277 * np.log(abs(12 * scene - 0.28466892)) + 0.55991073)


def save_hdr(name, picture, transfer):
    height, width, _ = picture.shape
    if name.endswith(".heic"):
        coding = {"transfer_characteristics": transfer, "color_primaries": BT2020, "matrix_coefficients": BT2020}
        pillow_heif.from_bytes("RGB;16", (width, height), picture.tobytes()).save(name, quality=-1, **coding)
        return
    codecs = {".mov": ("libx265", {"x265-params": "lossless=1:log-level=0"}), ".avif": ("libsvtav1", {"crf": "1"})}
    codec, options = codecs[Path(name).suffix]
    with av.open(name, "w") as container:
        stream = container.add_stream(codec, 25, options)
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = height, width, "yuv420p10le"
        encoder.color_trc, encoder.color_primaries, encoder.colorspace = transfer, BT2020, BT2020
        encoder.color_range = ColorRange.JPEG if name.endswith(".avif") else ColorRange.MPEG
        frame = av.VideoFrame.from_ndarray(picture, "rgb48le").reformat(
            format="yuv420p10le", dst_colorspace=BT2020, dst_color_range=encoder.color_range
        )
        container.mux(stream.encode(frame) + stream.encode(None))


@pytest.mark.parametrize("name", ["a.mov", "a.heic", "a.avif"])
@pytest.mark.parametrize(("transfer", "number"), [("PQ", 16), ("HLG", 18)])
def test_hdr_keeps_ordinary_colours_and_its_highlights_apart(name, transfer, number):
    colours = np.array([(200, 30, 30), (40, 160, 60), (60, 80, 210), (128, 128, 128), (30, 30, 30), (210, 160, 130)])
    light = np.concatenate([(colours / 255) ** 2.4, np.outer([1, 1.6, 4], [1, 1, 1])])
    picture = (65_535 * hdr_signal(light, transfer)).astype(np.uint16).repeat(16, 0)[None].repeat(64, 0)
    save_hdr(name, picture, number)
    [job] = find_videos(Path(name), lambda folder: False)
    shown = next(job.open(DiskCache(Path("cache"))).read([0]))[32, 8::16].astype(int)
    if name == "a.mov":
        assert shown[:6] == pytest.approx(colours, abs=6)
    else:  # Pillow rounds the signal to 8 bits, which shifts the faintest channel of a strong colour by a little light
        assert (shown[:6] / 255) ** 2.4 == pytest.approx(light[:6], abs=0.03)
    assert 230 < shown[6, 1] < shown[7, 1] < shown[8, 1]
