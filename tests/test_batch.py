"""Folders of videos: tables of queries, picking videos, parts and outputs, corrections, comparing, pruning."""

import json
from pathlib import Path

import numpy as np
import pytest

import sayseg
from sayseg.pipeline.inputs.table import with_table
from sayseg.pipeline.video.finding import Job

from samples import clip, load_masks, save, save_frames, save_movie

JOBS = [Job(name, None) for name in ("beach/IMG_0001", "park/IMG_0001", "caf\xe9", "clip.mp4", "clip.mov")]
CLEAN = [("beach/IMG_0001", "0", "the dog, left"), ("beach/IMG_0001", "1", "a cat"), ("caf\xe9", "0", "cup")]


def read(content, name="q.csv"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    jobs = with_table(JOBS, Path(name), None, uses_keyframes=True)
    return [(job.name, q.id, q.text or q.recording) for job in jobs for q in job.queries]


@pytest.mark.parametrize(
    "content",
    [
        'video,text\nbeach/IMG_0001,"the dog, left"\nbeach/IMG_0001,a cat\ncaf\xe9,cup',
        "\ufeffVideo;TEXT;\r\n;;\r\nbeach\\IMG_0001.MOV;the dog, left;\r\n./beach/img_0001;a cat;\r\n"
        "cafe\u0301.mp4;cup\r\n",
        "My queries\n\n text \tnote\tvideo\n"
        "the dog, left\tx\tbeach/IMG_0001\n a cat \t\tbeach/IMG_0001\ncup\t\tcaf\xe9\n",
    ],
)
def test_a_table_as_spreadsheets_save_it(content):
    assert read(content) == CLEAN


def test_json_and_recordings_beside_the_table():
    Path("lists").mkdir()
    Path("lists/a.wav").touch()
    rows = [{"video": "clip.mov", "recording": "a.wav", "id": 7, "text": None}]
    assert read(json.dumps(rows), "lists/q.json") == [("clip.mov", "7", Path("lists/a.wav"))]


def test_every_unusable_row_is_listed():
    rows = "video,text,recording,id\nIMG_0001.MOV,a\nclip,a\ngone,a\n,a\ncaf\xe9,,\ncaf\xe9,,no.wav\ncaf\xe9,a,,../x\n"
    with pytest.raises(sayseg.UsageError) as refusal:
        read(rows + "caf\xe9,a,,k\ncaf\xe9,b,,K")
    causes = (
        "may be beach/",
        "may be clip.mov or",
        "no video gone",
        "names no",
        "either",
        "no.wav",
        "cannot be",
        "already",
    )
    assert all(cause in line for cause, line in zip(causes, str(refusal.value).splitlines()[1:], strict=True))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("video,text\ncaf\xe9,the dog, left", "row 2 .* in quotes"),
        ('video,text\ncaf\xe9,"the dog\nclip.mov,a cat\n', "quote"),
        ("video,text\ncaf\xe9,cup".encode("cp1252"), "UTF-8"),
        ("caf\xe9,cup", "needs a header"),
        ("video,text,Text\ncaf\xe9,a,b", "each column once"),
        ("video,text\n", "no rows"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(content, cause):
    with pytest.raises(sayseg.UsageError, match=cause):
        read(content)


def test_a_table_replaces_a_data_sets_queries(run):
    Path("q.tsv").write_text("video\ttext\tid\ttarget\nb\tgreen\t2\tit\n")
    outcome = run("--queries", "q.tsv")
    assert (outcome.query("b", "2")["target"], [path.name for path in Path("out/masks").glob("*/*")]) == ("it", ["2"])


def test_only_picks_videos_by_name_or_pattern(run):
    assert run("--only", "c[1]", "--only", "a*").code == 0
    assert sorted(path.name for path in Path("out/masks").iterdir()) == ["a", "c[1]"]
    assert run("--only", "d").code == 2


def test_what_is_not_written_is_not_left_stale_and_not_needed(run):
    run()
    run("--write", "none", "--only", "a")
    run("--write", "overlays", "--only", "b")
    assert [path.name for path in Path("out/masks").iterdir()] == ["c[1]"]
    assert sorted(path.stem for path in Path("out/overlays").iterdir()) == ["b", "c[1]"]
    assert (sayseg.score("out", "set").jf, sayseg.submit("out", "set", "s.zip")) == (100, 54)


def test_pruning_removes_only_cache_entries(run, cli):
    run()
    (mine := next(Path("out/cache/tracks").iterdir()) / "notes.json").touch()
    assert "(0 removed)" in cli("cache", "out", "--prune", "all", "--older-than", 1).stdout
    assert cli("cache", "out", "--prune", "all").code == 0
    assert [path for path in Path("out/cache").rglob("*") if path.is_file()] == [mine]
    assert sayseg.score("out", "set", step="final").jf == 100


def test_shards_cover_every_video_once_whether_counted_from_0_or_1(run):
    for first in 0, 1:
        lines = [line for n in range(5) for line in run("--shard", f"{first + n}/5").stdout.splitlines()]
        assert len(lines) == len({*lines}) == 9
    assert sayseg.score("out", "set").jf == 100
    assert [run("--shard", wrong).code for wrong in ("3/2", "0/0", "1")] == [2, 2, 2]


@pytest.mark.parametrize(("start", "end"), [("2", "4"), ("0.08s", "0:00.16"), (2, 0.13)])
def test_a_part_keeps_its_frames_names(tracker, start, end):
    frames, red, _ = clip()
    save_frames("given/a/0", {3: red[3]})
    [answer] = sayseg.run(save_movie("a.mp4", frames), refer="given", start=start, end=end, out="out")
    assert [file.stem for file in sorted(Path("out/masks/a/0").iterdir())] == ["00002", "00003"] == answer.frames
    assert (answer.masks != red[2:4]).mean() < 0.01 < answer.masks.mean()


@pytest.mark.parametrize(
    ("options", "code"), [(["--start", 6], 1), (["--start", 3, "--end", 3], 2), (["--start", -1], 2), (["--end", 0], 2)]
)
def test_a_part_without_frames_is_refused(run, options, code):
    assert run(*options).code == code


def test_a_dry_run_tells_what_is_due_and_touches_nothing(run, tracker, cli):
    assert "step refined: 0 cached, 9 to compute" in run("--dry-run").stdout
    assert not Path("out").exists()
    run("--only", "a")
    save_frames("given/b/2", {10: clip()[2][3]})
    before, followed = {path: path.stat().st_mtime_ns for path in Path("out").rglob("*")}, tracker.followed
    lines = run("--dry-run", "--write", "masks").stdout.splitlines()
    assert lines[:2] == [
        "a: frames 6, queries 3, all cached",
        "b: frames 6, queries 3, to compute: coarse for 1, refined for 1, final for 1",
    ]
    assert "54 in masks/, 3 in tracks/" in lines[-2]
    assert (before, followed) == ({path: path.stat().st_mtime_ns for path in Path("out").rglob("*")}, tracker.followed)
    assert "aot" in cli("run", "set", "--recipe", "stbridge", "--out", "o", "--dry-run").stdout.splitlines()[-1].lower()


def test_a_wrong_request_loses_no_results(run):
    run()
    assert run("--device", "cuda:99").code == 2
    assert sayseg.score("out", "set").jf == 100


def test_ctrl_c_keeps_what_was_finished(run, tracker, monkeypatch):
    def interrupt(picture):
        raise KeyboardInterrupt

    save_frames("given/b/2", {5: clip()[2][1]})
    run("--only", "a")
    with monkeypatch.context() as patch:
        patch.setattr(tracker, "encode", interrupt)
        outcome = run()
    assert (outcome.code, "stopped after 1 of 3" in outcome.stderr) == (130, True)
    assert [*json.loads(Path("out/results.json").read_text())["videos"]] == ["a"]
    assert run().query("a")["steps"]["refined"]["cached"]


def test_a_correction_reruns_only_its_query(run, tracker):
    run()
    save("fix/00020.png", clip()[2][4])
    Path("fix/list.csv").write_text("video,id,mask,text\nb,0,00020.png,\na,1,,other words\n")
    outcome = run("--corrections", "fix/list.csv", "--only", "b")
    assert np.array_equal(load_masks("out/masks/b/0"), clip()[2])
    assert [outcome.query("b", id_)["steps"]["refined"]["cached"] for id_ in "012"] == [False, True, True]
    assert run("--corrections", "fix/list.csv").query("a", "1")["text"] == "other words"


def test_a_keyframe_can_be_forced(run):
    save_frames("given/a/0", {20: clip()[2][4]})
    Path("c.csv").write_text("Video;ID;Keyframe\na;0;20\na;1;00005\na;2;99\n")
    outcome = run("--corrections", "c.csv")
    assert np.array_equal(load_masks("out/masks/a/0"), clip()[2])
    assert "nothing on its keyframe" in outcome.query("a", "1")["error"]
    assert "no frame '99'" in outcome.query("a", "2")["error"]
    Path("c.csv").write_text("video,id,text\na,7,it\n")
    assert "0, 1, 2" in run("--corrections", "c.csv").stderr


def test_comparing_names_the_first_step_that_differs_and_the_change_in_score(run, cli):
    run()
    save_frames("given/b/1", {10: clip()[2][2]})
    run(out="second")
    assert cli("compare", "out", "second").stdout.splitlines() == [
        "b/1: step coarse: its input differs; J&F 100.0 to 0.0 (-100.0)",
        "1 of 9 queries differ; J&F -11.1 on average",
    ]
    run("--same-target", "--only", "b", out="voted")
    changes = {(change.video, change.id): change for change in sayseg.compare("second", "voted")}
    assert [changes["b", id_].step for id_ in "012"] == ["final", "final", None]
    assert changes["a", "0"].why == "not in the second run"


def test_a_run_records_its_weights_and_versions(run):
    run()
    record = json.loads(Path("out/results.json").read_text())["videos"]["a"]
    assert len(record["weights"]["refined"]["facebook/sam2.1-hiera-tiny"]) == 40
    assert (record["version"], record["libraries"]["numpy"]) == (sayseg.__version__, np.__version__)


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        ("video,id,mask_path\na,0,00020.png", [], "row 2: the column mask_path would be ignored"),
        ("video,id,keyframe,Points\na,1,10,\na,0,20,3 4", [], "row 3: the column points"),
        ("video,id,mask\na,0,00020.png\na,0,00005.png", [], "row 3: its mask clashes with row 2"),
        ("video,id,mask,keyframe\na,0,00020.png,\na,0,,5", [], "row 3: its keyframe clashes with row 2"),
        ("video,id,keyframe\na,0,10", ["--propagate", "none"], "row 2: query 0 has a keyframe"),
    ],
)
def test_a_correction_that_would_be_ignored_is_refused_with_its_row(run, rows, options, cause):
    save_frames(".", {5: clip()[1][1], 20: clip()[2][4]})
    Path("c.csv").write_text(rows)
    outcome = run("--corrections", "c.csv", *options)
    assert (outcome.code, cause in outcome.stderr) == (2, True)


def test_two_rows_may_correct_different_things_of_one_query(run):
    save("00020.png", clip()[2][4])
    Path("c.csv").write_text("video,id,mask,text,note\na,0,00020.png,,drifts\na,0,,green,\na,0,,green,twice")
    assert run("--corrections", "c.csv").query("a")["text"] == "green"
    assert np.array_equal(load_masks("out/masks/a/0"), clip()[2])


def test_a_table_of_queries_names_the_columns_that_it_ignores(caplog):
    assert read("video,text,Author\ncaf\xe9,cup,me") == CLEAN[2:]
    assert "ignored the column(s) author" in caplog.text
    with pytest.raises(sayseg.UsageError, match="row 2: the column key frame"):
        read("video,text,Key frame\ncaf\xe9,cup,7")


def test_corrections_as_pandas_writes_them_with_a_column_of_remarks(run, caplog):
    Path("c.csv").write_text("video,id,keyframe,reviewer\na,0.0,10.0,me")
    assert run("--corrections", "c.csv").query("a")["corrected"] == {"keyframe": "10"}
    assert "ignored the column(s) reviewer" in caplog.text
    Path("c.csv").write_text("video,id,drawing\na,0,7.png")
    assert "row 2: the column drawing" in run("--corrections", "c.csv").stderr
