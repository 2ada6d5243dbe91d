"""A second run on one video: what it says it replaces, and what --add keeps."""

import json
import shutil
from pathlib import Path

import av
import numpy as np
import pytest

import sayseg

from samples import clip, files_in, load_masks, report_rows, save_frames, save_movie, stop_at

FRAMES, RED, GREEN = clip()


@pytest.fixture
def ask(cli):
    save_movie("a.mp4", FRAMES)
    for id_, masks in enumerate([RED, GREEN, RED | GREEN]):
        save_frames(f"given/a/{id_}", masks)
    return lambda *options: cli("run", "a.mp4", "--refer", "given", "--propagate", "none", "--out", "out", *options)


def asked():
    return {id_: row["text"] for (_, id_), row in sorted(report_rows().items())}


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--text", "cat"], "the earlier queries 0 'red', 1 'green'; --add keeps"),
        (["--text", "red"], "the earlier query 1 'green'; --add keeps"),
        (["--text", "red", "--text", "green", "--start", 2], "1 'green', made on other frames; --add keeps"),
        (["--text", "red", "--text", "green", "--thr-s", 1], "made with other settings (thr_s 'majority' to 1)"),
    ],
)
def test_a_run_says_what_it_replaces(ask, options, said, caplog):
    for _ in range(2):
        ask("--text", "red", "--text", "green")
    assert "replaced" not in caplog.text
    assert said in ask(*options, "--dry-run").stdout
    ask(*options)
    assert said in caplog.text


def test_added_queries_are_numbered_on_and_a_repeated_command_adds_nothing(ask, caplog):
    ask("--text", "red", "--add")
    for options in ["--text", "green"], ["--text", "green"], ["--text", "both", "--text", "red"]:
        assert ask(*options, "--add").code == 0
    assert (asked(), "replaced" in caplog.text) == ({"0": "red", "1": "green", "2": "both"}, False)
    added = files_in("out")
    shutil.rmtree("out")
    ask("--text", "red", "--text", "green", "--text", "both")
    shown = ("masks", "tracks", "overlays")
    assert all(added[path] == data for path, data in files_in("out").items() if path.startswith(shown))


def test_queries_on_different_parts_keep_their_own_frames(ask):
    ask("--text", "red", "--start", 3)
    earlier = files_in("out/masks/a/0")
    ask("--text", "green", "--start", 1, "--end", 4, "--add")
    ask("--text", "both", "--start", 2, "--end", 3, "--add")
    assert files_in("out/masks/a/0") == earlier
    assert json.loads(Path("out/tracks/a.json").read_text())["frames"] == [f"0000{n}" for n in range(1, 6)]
    with av.open("out/overlays/a.mp4") as overlay:
        assert overlay.streams.video[0].frames == 5
    sayseg.export("out", "coarse", step="coarse")
    for folder in "out/masks", "coarse":
        assert np.array_equal(load_masks(f"{folder}/a/0"), RED[3:])
        assert np.array_equal(load_masks(f"{folder}/a/1"), GREEN[1:4])


def test_a_kept_query_keeps_its_own_settings_and_needs_no_cache(ask):
    ask("--text", "red")
    shutil.rmtree("out/cache")
    outcome = ask("--text", "green", "--until", "coarse", "--write", "none", "--add")
    assert ([*outcome.query("a")["settings"]["recipe"]], "settings" in outcome.query("a", "1")) == (
        ["coarse", "final"],
        False,
    )
    with pytest.raises(sayseg.InputError, match="a/0 and a were made with different settings"):
        sayseg.export("out", "exported")
    sayseg.export("out", "exported", mixed=True)
    assert np.array_equal(load_masks("exported/a/0"), RED) and np.array_equal(load_masks("out/masks/a/0"), RED)


def test_a_corrected_query_is_still_known_by_its_first_words(ask):
    ask("--text", "red")
    Path("c.csv").write_text("id,text\n1,the green one")
    for _ in range(2):
        assert ask("--text", "green", "--add", "--corrections", "c.csv").code == 0
    assert asked() == {"0": "red", "1": "the green one"}


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ([], ["--start", 2], "has a query 0 on other frames"),
        ([], ["--thr-s", 1], "or with other settings"),
        (["--text", "red", "--same-target"], ["--text", "green", "--same-target"], "the same target"),
    ],
)
def test_what_cannot_be_added_is_refused(ask, first, second, cause):
    ask(*first)
    before, refused = files_in("out"), ask(*second, "--add")
    assert (refused.code, cause in refused.stderr, files_in("out") == before) == (2, True, True)


def test_nothing_is_added_to_the_masks_of_a_video_that_has_changed(ask):
    ask("--text", "red")
    save_movie("a.mp4", FRAMES[::-1].copy())
    assert "the video has changed" in ask("--text", "green", "--add").stderr
    assert np.array_equal(load_masks("out/masks/a/0"), RED)


def test_two_runs_that_add_at_once_do_not_take_each_others_id(ask):
    ask("--text", "red")
    options = {"refer": "given", "propagate": "none", "out": "out", "add": True}

    def meanwhile(now):
        if now.step == "writing":
            sayseg.run("a.mp4", "green", **options)

    assert "another run added" in sayseg.run("a.mp4", "both", progress=meanwhile, **options)[0].error
    sayseg.run("a.mp4", "both", **options)
    assert asked() == {"0": "red", "1": "green", "2": "both"}


def test_ids_without_words_mean_the_earlier_queries(ask):
    ask("--text", "red", "--text", "green")
    Path("c.csv").write_text("id,text\n0,crimson")
    assert ask("--add", "--corrections", "c.csv").code == 0
    assert asked() == {"0": "crimson", "1": "green", "2": None}


def test_an_addition_that_fails_or_is_stopped_outdates_nothing(ask):
    ask("--text", "red")
    assert ask("--text", "green", "--add", "--start", 99).code == 1
    sayseg.export("out", "whole")
    with pytest.raises(KeyboardInterrupt):
        sayseg.run("a.mp4", "green", refer="given", propagate="none", out="out", add=True, progress=stop_at("a"))
    sayseg.export("out", "partial", partial=True)
    assert files_in("partial") == files_in("whole") == files_in("out/masks")
    assert report_rows()["a", "0"]["status"] == "found"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda: save_movie("a.mp4", FRAMES[::-1].copy()), "made on another video"),
        (lambda: Path("a.mp4").write_text("half a copy"), "with a failure"),
        (lambda: Path("given/a/0/00002.png").write_text("junk"), "with a failure"),
    ],
)
def test_a_result_that_changed_input_ends_is_named(ask, change, said, caplog):
    ask("--text", "red")
    change()
    ask("--text", "red")
    assert f"replaced the earlier query 0 'red', {said}" in caplog.text
