"""Awkward sizes and names, limits, and long videos, from the command line to the files."""

import tracemalloc
from pathlib import Path

import av
import numpy as np
import pytest

import sayseg
from sayseg.pipeline.video import backwards, limits, probe

from samples import clip, load_masks, save, save_frames, save_movie


@pytest.mark.parametrize(("length", "height", "width"), [(1, 97, 131), (2, 201, 65), (2, 2160, 3840), (3, 1, 3)])
def test_any_size_is_tracked_drawn_and_scored(tracker, length, height, width):
    masks = np.zeros((length, height, width), bool)
    masks[:, height // 2 :, width // 2 :] = True
    save_frames("set/JPEGImages/v", masks[..., None] * np.uint8([200, 0, 0]))
    save_frames("set/Annotations/v", masks.astype(np.uint8))
    save_frames("given/v/0", masks[:1])
    Path("set/meta_expressions.json").write_text(
        '{"videos": {"v": {"expressions": {"0": {"exp": "it", "obj_id": 1}}}}}'
    )
    sayseg.run("set", refer="given", out="out")
    assert sayseg.score("out", "set").jf == 100
    with av.open("out/overlays/v.mp4") as container:
        assert sum(1 for _ in container.decode(video=0)) == length


def test_spaces_quotes_accents_and_twin_stems_overwrite_nothing(tracker, cli):
    frames, red, green = clip()
    names = {'my "clips"/caf\xe9 1.mp4': red, 'my "clips"/caf\xe9 1.mov': green, "it's: 100%": red}
    for name, masks in names.items():
        save_movie(f"in/{name}{'.mp4' * ('.' not in name)}", frames)
        save_frames(f"given/{name}/0", masks)
    assert cli("run", "in", "--refer", "given", "--propagate", "none", "--out", "in/r\xe9sultat 1").code == 0
    assert all(np.array_equal(load_masks(f"in/r\xe9sultat 1/masks/{name}/0"), masks) for name, masks in names.items())


@pytest.mark.parametrize("id_", ["..", "../x", "a/b", "..\\x", "C:x"])
def test_an_id_cannot_leave_the_output_folder(id_):
    with pytest.raises(sayseg.UsageError, match="cannot be a query id"):
        sayseg.Query(id_, "it")


def test_input_past_a_limit_is_refused_before_any_work(tracker, monkeypatch):
    for module in limits, probe:
        monkeypatch.setattr(module, "MOST_FRAMES", 5)
    save("in/wide.png", np.zeros((1, limits.LONGEST_SIDE + 1), np.uint8))
    save_frames("in/frames", clip()[0])
    save_movie("in/movie.mkv", clip()[0])
    errors = [answer.error for answer in sayseg.run("in", "it")]
    assert ["over 5 frames" in errors[0], "16,384 pixels a side" in errors[1], "over 5 frames" in errors[2]] == [1] * 3
    with pytest.raises(sayseg.UsageError, match="1,000 queries"):
        sayseg.run("in", ["it"] * 1001)


def test_a_longer_video_holds_no_more_pictures(tracker, monkeypatch):
    monkeypatch.setattr(backwards, "_IN_MEMORY", 1 << 20)
    peaks = []
    for length in 2, 100, 400:  # the first loads the libraries
        frames, red, _ = clip(length, 120, 160)
        save_frames(f"given/{length}/0", {length - 1: red[-1]})
        file = save_movie(f"{length}.mp4", frames, options={"g": "999"})
        tracemalloc.start()
        sayseg.run(file, refer="given", out="out")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 300 * frames[0].nbytes / 20
