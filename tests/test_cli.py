import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco

from samples import clip, load_masks, save, save_frames, save_movie

FRAMES, RED, GREEN = clip()
RUN = ("run", "in", "--out", "out", "--refer", "given", "--propagate", "none")


def files(folder):
    return {file.relative_to(folder).as_posix() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.fixture(autouse=True)
def inputs(in_scratch_folder):
    for video in "a", "b":
        save_movie(f"in/{video}.mp4", FRAMES)
        save_frames(f"given/{video}/0", RED)
        save_frames(f"given/{video}/1", GREEN)


def test_the_output_folder(cli):
    outcome = cli(*RUN)
    assert outcome.code == 0
    assert outcome.stdout.splitlines()[0] == "a/0: found 1 object, keyframe 00000, confidence 1.00"
    assert np.array_equal(load_masks("out/masks/b/1"), GREEN)
    assert Image.open("out/masks/a/0/00005.png").mode == "L"
    assert files("out/overlays") == {"a.mp4", "b.mp4"}
    assert outcome.query("a")["steps"]["final"]["voters"] == 1
    track = json.loads(Path("out/tracks/a.json").read_text())["tracks"]["0"]
    assert np.array_equal(coco.decode({"size": track["size"], **track["masks"][2]}), RED[2])


def test_text_and_speech_are_numbered_in_the_order_given(cli):
    Path("q.wav").touch()
    save_frames("given/a/2", RED)
    outcome = cli("run", "in/a.mp4", *RUN[2:], "--text", "one", "--speech", "q.wav", "--text=three")
    said = [(query["text"], query["recording"]) for query in (outcome.query("a", id_) for id_ in "012")]
    assert said == [("one", None), (None, "q.wav"), ("three", None)]


def test_a_bad_video_is_named_loses_its_old_masks_and_stops_nothing(cli):
    cli(*RUN)
    Path("in/a.mp4").write_bytes(b"")
    outcome = cli(*RUN)
    assert outcome.code == 1
    assert "a.mp4 is empty" in outcome.stderr
    assert (outcome.query("a")["status"], outcome.query("b")["status"]) == ("failed", "found")
    assert [path.name for path in Path("out/masks").iterdir()] == ["b"]


def test_a_rerun_with_less_removes_only_what_sayseg_wrote_for_its_videos(cli):
    cli(*RUN)
    Path("out/masks/a/1/mine.png").write_text("the user's")
    save_movie("in/a.mp4", FRAMES[:2])
    outcome = cli("run", "in/a.mp4", *RUN[2:], "--text", "only one")
    assert files("out/masks/a") == {"0/00000.png", "0/00001.png", "1/mine.png"}
    assert len(files("out/masks/b")) == 12
    assert outcome.query("b")["status"] == "found"


def test_a_rerun_leaves_whole_outputs_alone_and_restores_others(cli):
    cli(*RUN)
    written = Path("out/overlays/b.mp4").stat().st_mtime_ns
    Path("out/masks/a/0/00002.png").unlink()
    cli(*RUN)
    assert np.array_equal(load_masks("out/masks/a/0"), RED)
    assert Path("out/overlays/b.mp4").stat().st_mtime_ns == written


@pytest.mark.parametrize("out", ["in/out", "in"])
def test_outputs_inside_the_input_are_not_read_back(cli, out, caplog):
    cli("run", "in", "--out", "in/earlier", *RUN[4:])
    for _ in range(2):
        assert len(cli("run", "in", "--out", out, *RUN[4:]).stdout.splitlines()) == 4
    assert "left out" not in caplog.text


def test_masks_that_sayseg_did_not_write_are_never_overwritten(cli):
    shutil.copytree("given", "out/masks")
    outcome = cli(*RUN)
    assert (outcome.code, "not written by sayseg" in outcome.stderr) == (2, True)
    assert files("out") == {f"masks/{file}" for file in files("given")}


def test_a_run_does_not_overwrite_the_masks_it_reads(cli):
    cli(*RUN)
    save("out/masks/a/0/00000.png", GREEN[0])
    assert cli("run", "in", "--out", "out", "--refer", "out/masks").code == 2
    assert np.array_equal(load_masks("out/masks/a/0")[0], GREEN[0])


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["in"], "say which object"),
        (["nowhere", "--text", "a"], "nowhere does not exist"),
        (["in", "--text", " "], "query 0 is empty"),
        (["in", "--speech", "no.wav"], "no recording no.wav"),
        (["in", "--speech-dir", "given"], "no recording named"),
        (["in", "--text", "a", "--until", "end"], "coarse, refined, final"),
        (["in", "--text", "a", "--device", "tpu"], "unknown device"),
        (["in", "--text", "a", "--device", "cuda:99"], "no device 'cuda:99'"),
        (["in", "--text", "a", "--split", "valid"], "needs a data set"),
        (["in", "--text", "a", "--thr", "most"], "'most' is not a count"),
    ],
)
def test_wrong_usage_exits_with_2(cli, args, message):
    outcome = cli("run", *args, "--out", "out")
    assert (outcome.code, outcome.stdout) == (2, "")
    assert message in outcome.stderr
