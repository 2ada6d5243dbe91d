"""Written videos keep their source's sound, start offset and timecode."""

from fractions import Fraction
from pathlib import Path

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


def test_joined_broadcasts_keep_the_sound_of_each(written):
    Path("a.ts").write_bytes(2 * save_talkie("one.ts", FRAMES, 900, 900).read_bytes())
    beeps, shown, _ = written("a.ts")
    assert (len(shown), shown[0] < 0.1) == (60, True)
    assert beeps == pytest.approx([shown[10], shown[40]], abs=0.05)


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
