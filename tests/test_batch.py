"""Folders of videos: tables of queries, picking videos, choosing outputs, pruning the cache."""

import json
from pathlib import Path

import pytest

import sayseg
from sayseg.pipeline.sources import Job
from sayseg.pipeline.table import with_table

from samples import clip, save_dataset, save_frames

JOBS = [Job(name, None) for name in ("beach/IMG_0001", "park/IMG_0001", "caf\xe9", "clip.mp4", "clip.mov")]
CLEAN = [("beach/IMG_0001", "0", "the dog, left"), ("beach/IMG_0001", "1", "a cat"), ("caf\xe9", "0", "cup")]


def read(content, name="q.csv"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [(job.name, q.id, q.text or q.recording) for job in with_table(JOBS, Path(name), None) for q in job.queries]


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


@pytest.fixture
def run(tracker, cli):
    save_dataset("set", videos=["a", "b", "c[1]"])
    _, red, green = clip()
    for video in "a", "b", "c[1]":
        for id_, masks in enumerate([red, red, green]):
            save_frames(f"given/{video}/{id_}", {10: masks[2]})
    return lambda *options: cli("run", "set", "--refer", "given", "--out", "out", *options)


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
