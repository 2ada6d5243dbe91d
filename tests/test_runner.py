import os
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import sayseg
from sayseg.stages.runtime import Runtime

from samples import clip, save, save_dataset, save_frames

FRAMES, RED, GREEN = clip()


def run(**options):
    return sayseg.run("shot", **{"refer": "given", "cache": "cache", **options})


def computed(answers):
    return [list(answer.seconds) for answer in answers]


@pytest.fixture(autouse=True)
def shot(in_scratch_folder, tracker):
    save_frames("shot", FRAMES)
    save("given/shot/0/00001.png", RED[1])


def test_a_rerun_computes_nothing(tracker):
    first, encoded = run(), tracker.encoded
    again = run()
    assert (computed(first), computed(again)) == ([["coarse", "refined", "final"]], [[]])
    assert tracker.encoded == encoded
    assert again[0].steps == first[0].steps


def test_a_new_query_is_computed_alone_and_gives_what_it_gives_alone():
    run()
    save("given/shot/1/00004.png", GREEN[4])
    answers = run()
    assert computed(answers) == [[], ["coarse", "refined", "final"]]
    assert answers[1].steps == run(cache=None, queries=[sayseg.Query("1")])[0].steps


def test_a_new_threshold_reruns_only_the_vote():
    save("other/shot/0/00004.png", GREEN[4])
    [strict] = run(refer=["given", "other"])
    [lax] = run(refer=["given", "other"], thr_s=1)
    assert computed([lax]) == [["final"]]
    assert not strict.found
    assert np.array_equal(lax.masks, RED | GREEN)


def test_queries_are_voted_together_only_when_declared():
    save("given/shot/1/00004.png", GREEN[4])
    assert np.array_equal([answer.masks for answer in run()], [RED, GREEN])
    assert np.array_equal([answer.masks for answer in run(same_target=True)], [RED | GREEN] * 2)
    assert not any(answer.found for answer in run(same_target=True, thr=2))
    assert "there are 2 voters" in run(same_target=True, thr=3)[0].error


def test_a_data_set_is_grouped_by_its_objects():
    save_dataset("set", videos=["a"])
    for id_, masks in enumerate([RED, GREEN, GREEN]):
        save(f"given/a/{id_}/00000.png", masks[0])
    answers = sayseg.run("set", refer="given", same_target=True)
    assert np.array_equal([answer.masks for answer in answers], [RED | GREEN, RED | GREEN, GREEN])


def test_frames_are_encoded_once_each_way_and_equal_seeds_are_tracked_once(tracker):
    save("given/shot/1/00001.png", RED[1])
    save("given/shot/2/00004.png", GREEN[4])
    assert np.array_equal([answer.masks for answer in run()], [RED, RED, GREEN])
    assert (tracker.encoded, tracker.followed) == (5 + 5, 2 + 2)


def test_nothing_is_tracked_from_empty_masks(tracker):
    save("given/shot/0/00001.png", np.zeros_like(RED[1]))
    [answer] = run()
    assert (answer.error, answer.found, len(answer.track.masks), tracker.encoded) == (None, False, 6, 0)


def test_until_stops_early_and_the_rest_follows_from_the_cache():
    [early] = run(until="coarse")
    assert ([*early.steps], [*early.track.masks]) == (["coarse"], [1])
    assert computed(run()) == [["refined", "final"]]


def test_a_keyframe_can_be_borrowed():
    save("given/shot/0/00004.png", GREEN[4])
    save("other/shot/0/00004.png", RED[4])
    Path("recipe.toml").write_text(
        """[steps]
        mine.refer = "given"
        theirs.refer = "other"
        refined = {propagate = "sam2.1-tiny", input = "mine", keyframe_from = "theirs"}"""
    )
    [answer] = run(refer=(), recipe="recipe.toml")
    assert (answer.steps["mine"].keyframe, answer.keyframe) == (1, 4)
    assert np.array_equal(answer.masks, GREEN)


def test_a_frame_replaced_with_the_same_size_and_time_is_noticed():
    shutil.rmtree("shot")
    frame = save_frames("shot", FRAMES, "{:05d}.bmp") / "00003.bmp"
    run()
    before = frame.stat()
    save(frame, FRAMES[5])
    os.utime(frame, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert np.array_equal(run()[0].masks[3], RED[5])


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: b"[]", lambda data: data.replace(b"48", b"47")]
)
def test_damaged_entries_are_computed_again(damage):
    run()
    for entry in Path("cache").rglob("*.json"):
        entry.write_bytes(damage(entry.read_bytes()))
    assert np.array_equal(run()[0].masks, RED)


def test_another_device_or_precision_has_its_own_tracks(monkeypatch):
    run(device="cpu")
    monkeypatch.setattr(Runtime, "resolve", lambda self: self)
    assert "refined" in run(device="cpu", precision="bfloat16")[0].seconds
    assert "refined" in run(device="mps")[0].seconds
    assert "refined" not in run(device="cpu")[0].seconds


def test_a_machine_that_gains_a_device_mixes_no_tracks_of_the_old_one(monkeypatch):
    def on(device, *steps):
        monkeypatch.setattr(Runtime, "resolve", lambda self: Runtime(device))
        chain = "".join(f'{b} = {{propagate = "sam2.1-tiny", input = "{a}", side = 320}}\n' for a, b in pairwise(steps))
        Path("r.toml").write_text(f'[steps]\na.refer = "given"\n{chain.replace("320", "352", 1)}')
        return computed(run(refer=(), recipe="r.toml"))

    assert on("cpu", "a", "b") == [["a", "b"]]
    assert on("mps", "a", "b") == [[]]  # nothing had to run, so nobody asked for the device
    assert on("mps", "a", "b", "c") == [["b", "c"]]
    assert on("mps", "a", "b", "c") == [[]]
