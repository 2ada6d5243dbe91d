from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

import sayseg
from sayseg.pipeline.cache import DiskCache
from sayseg.pipeline.video import backwards, movie

from samples import clip, save_frames, save_movie, save_talkie

FORMATS = [
    ("a.mp4", "libx264", "yuv420p"),
    ("a.mov", "libx265", "yuv420p10le"),
    ("a.mkv", "libx264", "yuv444p"),
    ("a.webm", "libvpx-vp9", "yuv420p"),
    ("av1.mp4", "libsvtav1", "yuv420p"),
    ("a.avi", "mpeg4", "yuv420p"),
    ("h264.avi", "libx264", "yuv420p"),
    ("a.ts", "libx264", "yuv420p"),
    ("a.mpg", "mpeg2video", "yuv420p"),
    ("a.h264", "libx264", "yuv420p"),
    ("a.gif", "gif", "rgb8"),
]


def open_movie(path):
    return movie.Movie("video", Path(path), DiskCache(Path("cache")))


def noise(length):
    return np.random.default_rng(0).integers(0, 256, (length, 64, 64, 3), np.uint8)


@pytest.mark.parametrize(("name", "codec", "pix_fmt"), FORMATS)
def test_any_order_of_reading_gives_the_frames_of_a_plain_decode(name, codec, pix_fmt, monkeypatch):
    monkeypatch.setattr(backwards, "_IN_MEMORY", 7 * 64 * 64 * 3)
    video = open_movie(save_movie(name, clip(40, 64, 64)[0], codec, pix_fmt, options={"g": "9"}))
    with av.open(name) as container:
        plain = np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
    assert (len(video.frames), video.size) == (40, (64, 64))
    for indices in range(40), range(39, -1, -1), range(23, 40), [5, 18, 33], [39]:
        assert np.array_equal(list(video.read(indices)), plain[list(indices)])


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_frames_are_turned_as_a_player_turns_them(turns, mirrored):
    frames = clip(2)[0]
    save_movie("a.mov", frames, prepare=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored))
    video = open_movie("a.mov")
    shown = np.rot90(frames[0], turns)[:, :: -1 if mirrored else 1]
    assert video.size == shown.shape[:2]
    assert np.abs(next(video.read([0])).astype(int) - shown).mean() < 4


def test_wide_pixels_are_stretched():
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    video = open_movie(save_movie("a.mp4", clip(2)[0], prepare=widen))
    assert video.size == next(video.read([1])).shape[:2] == (48, 96)


@pytest.mark.parametrize("claimed", [200, 9_000_000])
def test_a_wrong_frame_count_in_the_header_is_ignored(claimed):
    data = bytearray(save_movie("a.avi", clip(9)[0], "mpeg4").read_bytes())
    for chunk, offset in (b"avih", 24), (b"strh", 40):
        data[(at := data.index(chunk) + offset) : at + 4] = claimed.to_bytes(4, "little")
    Path("a.avi").write_bytes(data)
    assert len(open_movie("a.avi").frames) == 9


@pytest.mark.parametrize("share", [0, 0.55])
@pytest.mark.parametrize(
    ("name", "muxing"), [("a.mp4", {}), ("a.mp4", {"movflags": "+faststart"}), ("a.mkv", {}), ("a.avi", {})]
)
def test_a_truncated_file_is_refused(name, muxing, share):
    data = save_movie(name, noise(40), muxing=muxing).read_bytes()
    Path(name).write_bytes(data[: int(share * len(data))])
    with pytest.raises(sayseg.InputError, match=f"{name} is .*truncated"):
        open_movie(name)


def test_the_overlay_keeps_a_variable_frame_rate():
    times = [0, 0.04, 0.3, 0.34, 1.0, 1.1]
    frames, red, _ = clip()
    save_frames("given/a/0", red)
    sayseg.run(save_movie("a.mkv", frames, times=times), refer="given", propagate="none", out="out")
    with av.open("out/overlays/a.mp4") as container:
        assert [frame.time for frame in container.decode(video=0)] == pytest.approx(times, abs=1e-3)


@pytest.mark.parametrize(("length", "height", "width"), [(1, 97, 131), (2, 201, 65), (3, 48, 64)])
def test_the_overlay_suits_browsers_and_tints_only_the_object(length, height, width):
    frames = np.full((length, height, width, 3), 100, np.uint8)
    masks = np.zeros(frames.shape[:3], bool)
    masks[:, height // 2 :, : width // 2] = True
    save_frames("given/video/0", masks)
    sayseg.run(frames, refer="given", propagate="none", out="out")
    with av.open("out/overlays/video.mp4") as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        shown = np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
    assert len(shown) == length
    assert shown[-1, 3 * height // 4, width // 4] == pytest.approx([162, 86, 124], abs=8)
    assert shown[-1, 3 * height // 4, 7 * width // 8] == pytest.approx([100, 100, 100], abs=8)


def test_going_backwards_decodes_a_long_group_of_pictures_once(monkeypatch):
    monkeypatch.setattr(backwards, "_IN_MEMORY", 4 * 48 * 64 * 3)
    video = open_movie(save_movie("a.mp4", clip(60)[0], options={"g": "999", "sc_threshold": "0"}))
    starts, decode = [], video._decode
    monkeypatch.setattr(video, "_decode", lambda start, indices: starts.append(start) or decode(start, indices))
    assert (len(list(video.read(range(59, -1, -1)))), starts) == (60, [0])


def test_tags_in_another_encoding_do_not_matter():
    def tag(stream):
        stream.metadata["title"] = "cafe?"

    file = save_movie("a.mkv", clip(3)[0], prepare=tag)
    assert b"cafe?" in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(b"cafe?", "café!".encode("latin-1")))
    assert len(open_movie(file).frames) == 3


def test_joined_broadcasts_are_read_one_after_the_other():
    pieces = [save_movie(f"{n}.ts", clip(11 + n)[0][::-1].copy(), options={"g": "4"}) for n in (0, 0, 3)]
    Path("all.ts").write_bytes(b"".join(piece.read_bytes() for piece in pieces))
    shown = np.concatenate([[*(video := open_movie(piece)).read(range(len(video.frames)))] for piece in pieces])
    joined = open_movie("all.ts")
    assert joined.times == pytest.approx(np.arange(37) / 25)
    for indices in range(36), range(35, -1, -1), range(8, 30), [16], [33]:
        assert np.array_equal([*joined.read(indices)], shown[list(indices)])


@pytest.mark.parametrize(
    ("name", "muxing"),
    [("a.mp4", {"movflags": "frag_keyframe+empty_moov"}), ("a.mp4", {"movflags": "+faststart"}), ("a.mkv", {})],
)
def test_the_frames_before_a_crash_can_be_asked_for(name, muxing):
    data = save_movie(name, noise(60), options={"g": "10"}, muxing=muxing).read_bytes()
    whole = [*open_movie(name).read(range(60))]
    Path(name).write_bytes(data[: int(0.8 * len(data))])
    with pytest.raises(movie.Damaged, match="truncated") as refusal:
        open_movie(name)
    intact = len(refusal.value.intact.frames)
    assert 35 < intact < 50
    assert np.array_equal([*refusal.value.intact.read(range(intact)[::-1])], whole[:intact][::-1])
    save_frames("given/a/0", {0: np.ones((64, 64), bool)})
    answers = [
        sayseg.run(name, refer="given", propagate="none", out="out", end=end)[0] for end in (intact, "1s", None, "2s")
    ]
    assert [len(answer.frames) for answer in answers] == [intact, 25, 0, 0]
    assert f"--end {intact}" in answers[2].error


@pytest.mark.parametrize(("name", "codec"), [("a.ts", "libx264"), ("a.vob", "mpeg2video")])
def test_a_recording_that_begins_and_ends_anywhere_gives_what_a_player_shows(name, codec):
    data = save_movie(name, noise(60), codec, options={"g": "10"})
    data, unit = data.read_bytes(), 188 if name == "a.ts" else 2048
    Path(name).write_bytes(data[len(data) // 4 // unit * unit : int(0.8 * len(data))])
    video = open_movie(name)
    forwards = [*video.read(range(len(video.frames)))]
    assert 15 < len(forwards) < 45
    assert np.array_equal([*video.read(range(len(forwards))[::-1])], forwards[::-1])


@pytest.mark.parametrize("share", np.linspace(0.3, 0.9, 13))
def test_a_file_with_sound_is_known_to_be_truncated_wherever_it_was_cut(share):
    data = save_talkie("a.mp4", clip(50)[0], muxing={"movflags": "+faststart"}).read_bytes()
    Path("a.mp4").write_bytes(data[: int(share * len(data))])
    with pytest.raises(sayseg.InputError, match="truncated"):
        open_movie("a.mp4")


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [("a.avi", "mpeg4", "yuv420p"), ("a.wmv", "wmv2", "yuv420p"), ("a.gif", "gif", "rgb8")],
)
def test_a_format_without_an_index_is_known_to_be_truncated_and_its_whole_frames_are_kept(name, codec, pix_fmt):
    data = save_movie(name, noise(20), codec, pix_fmt).read_bytes()
    whole = [*open_movie(name).read(range(20))]
    with av.open(name) as container:
        starts = [packet.pos for packet in container.demux() if packet.size][8:18:3]
    # An AVI may end cleanly between two frames. A GIF that does so is whole, so there the cut lies in a frame.
    for end in [start + (-8 if name == "a.avi" else 2000) for start in starts]:
        Path(f"{end}{name}").write_bytes(data[:end])
        with pytest.raises(movie.Damaged, match="truncated") as refused:
            open_movie(f"{end}{name}")
        length = len(refused.value.intact.frames)
        assert length > 3
        assert np.array_equal([*refused.value.intact.read(range(length))], whole[:length])


def test_a_colour_space_that_cannot_be_converted_is_named():
    save_movie("a.mp4", noise(2), prepare=lambda stream: setattr(stream.codec_context, "colorspace", 14))
    with pytest.raises(sayseg.InputError, match="colour space"):
        next(open_movie("a.mp4").read([0]))
