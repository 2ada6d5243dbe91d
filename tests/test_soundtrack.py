"""Written videos keep their source's sound, start offset and timecode."""

import shutil
from fractions import Fraction
from pathlib import Path

import av
import pytest

import sayseg

from samples import clip, heard_and_seen, save_frames, save_talkie

FRAMES, RED, _ = clip(30)


@pytest.fixture(params=["out/overlays/a.mp4", "mattes/a/0.mov"])
def written(request):
    def write(source, **options):
        save_frames("given/a/0", RED)
        [answer] = sayseg.run(source, refer="given", propagate="none", out="out", **options)
        assert answer.error is None
        sayseg.export("out", "mattes", format="matte")
        return heard_and_seen(request.param)

    return write


@pytest.mark.parametrize(("name", "sound"), [("a.mp4", "aac"), ("a.mov", "pcm_s24le"), ("a.mkv", "libopus")])
@pytest.mark.parametrize(("video_start", "sound_start"), [(0, 0), (0.4, 0), (0, 0.2), (8, 8)])
def test_sound_and_pictures_start_when_the_sources_do(written, name, sound, video_start, sound_start):
    beeps, shown, _ = written(save_talkie(name, FRAMES, video_start, sound_start, sound=sound))
    assert shown == pytest.approx([video_start + index / 25 for index in range(30)], abs=0.01)
    assert beeps == pytest.approx([shown[10]], abs=0.01)


def test_a_part_has_its_own_sound(written):
    beeps, shown, _ = written(save_talkie("a.mp4", FRAMES, 2, 1), start=6, end=20)
    assert (len(shown), shown[0], beeps) == (14, 0, pytest.approx([shown[4]], abs=0.01))


@pytest.mark.parametrize("starts", [[(900, 900)], [(1.4, 1), (50, 50), (1, 1.2)]])
def test_joined_broadcasts_keep_the_sound_of_each(written, starts):
    Path("a.ts").write_bytes(b"".join(save_talkie("one.ts", FRAMES, *start).read_bytes() for start in 3 * starts))
    beeps, shown, _ = written("a.ts")
    assert (len(shown), shown[0] < 0.5) == (90 * len(starts), True)
    assert beeps == pytest.approx(shown[10::30], abs=0.03)


@pytest.mark.parametrize(
    ("rate", "first", "start", "expected"),
    [
        (25, "10:00:59:20", 0, "10:00:59:20"),
        (25, "10:00:59:20", 7, "10:01:00:02"),
        (Fraction(30_000, 1001), "01:00:59;28", 2, "01:01:00;02"),
        (Fraction(30_000, 1001), "01:09:59;28", 2, "01:10:00;00"),
    ],
)
def test_the_timecode_is_the_first_written_frames(written, rate, first, start, expected):
    assert written(save_talkie("a.mov", FRAMES, rate=rate, timecode=first), start=start)[2] == expected


def test_a_camera_file_keeps_every_sound_track_and_its_timecode_over_dropped_frames(written):
    with av.open(save_talkie("one.mov", clip(36)[0])) as one, av.open("a.mov", "w") as camera:
        video = camera.add_stream("libx264", 25)
        video.codec_context.height, video.codec_context.width, video.metadata["timecode"] = 48, 64, "01:00:00:24"
        tracks = [camera.add_stream("pcm_s16le", 48_000, layout="mono") for _ in range(2)]
        for frame in one.decode(video=0, audio=0):
            if isinstance(frame, av.AudioFrame):
                camera.mux([packet for track in tracks for packet in track.encode(frame)])
            elif not 0.79 < frame.time < 1.01:
                camera.mux(video.encode(frame))
        camera.mux(video.encode(None))
    assert written("a.mov")[2] == "01:00:00:24"
    with av.open("out/overlays/a.mp4") as overlay:
        assert len(overlay.streams.audio) == 2
    shutil.rmtree("mattes")
    assert written("a.mov", start=20)[2] == "01:00:02:00"
