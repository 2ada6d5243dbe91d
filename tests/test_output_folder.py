"""No result is lost, no runs are mixed, and no file of the user's is touched."""

import io
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image
from torchvision.datasets import CocoDetection

import sayseg
from sayseg.pipeline.outputs import transaction
from sayseg.pipeline.outputs.layout import state_path
from sayseg.pipeline.outputs.results import Results
from sayseg.stages.fuse import Vote

from samples import clip, files_in, load_masks, report_rows, save, save_dataset, save_frames, save_movie, stop_at

FRAMES, RED, GREEN = clip()
TRUE, SWAPPED = [RED, RED, GREEN], [GREEN, GREEN, RED]
PAINTED = RED[2] | GREEN[5]
COMMANDS = {
    "score": lambda **options: sayseg.score("out", "set", **options),
    "steps": lambda **options: sayseg.score("out", "set", step="coarse", **options),
    "submit": lambda **options: sayseg.submit("out", "set", "s.zip", **options),
    "export": lambda **options: sayseg.export("out", "exported", **options),
}
every_command = pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)


def give(folder, masks):
    for video in "abc":
        for id_, own in enumerate(masks):
            save_frames(f"{folder}/{video}/{id_}", {5 * n: mask for n, mask in enumerate(own)})


def run(refer="true", stop=None, **options):
    if not stop:
        return sayseg.run("set", refer=refer, propagate="none", out="out", **options)
    with pytest.raises(KeyboardInterrupt):
        run(refer, progress=stop_at(stop), **options)
    return None


def zipped(video, id_):
    with ZipFile("s.zip") as archive:
        names = sorted(name for name in archive.namelist() if name.startswith(f"Annotations/{video}/{id_}/"))
        return np.stack([np.asarray(Image.open(io.BytesIO(archive.read(name)))) for name in names]) > 0


@pytest.fixture(autouse=True)
def finished(in_scratch_folder):
    save_dataset("set", videos="abc")
    give("true", TRUE)
    give("swapped", SWAPPED)
    run()


@pytest.mark.parametrize("stop", "ac")
def test_stopping_the_same_command_loses_nothing(stop):
    run(stop=stop)
    sayseg.export("out", "exported")
    assert files_in("exported") == files_in("out/masks")
    assert (len(files_in("exported")), sayseg.score("out", "set").jf) == (54, 100)


@every_command
@pytest.mark.parametrize("in_place", [False, True])
def test_a_stopped_run_with_other_masks_is_refused(command, in_place):
    if in_place:
        give("true", SWAPPED)
    run("true" if in_place else "swapped", stop="b")
    with pytest.raises(sayseg.InputError, match="did not get to b, and 1 more"):
        command()
    assert not Path("s.zip").exists() and not Path("exported").exists()
    assert np.array_equal(load_masks("out/masks/b/0"), RED)
    assert json.loads(Path("out/results.json").read_text())["unfinished"] == ["b", "c"]
    command(mixed=True)


def test_the_gaps_of_a_stopped_run_are_empty_or_left_out(caplog):
    run("swapped", stop="b")
    sayseg.submit("out", "set", "s.zip", fill=True)
    assert (np.array_equal(zipped("a", 0), GREEN), zipped("b", 0).any()) == (True, False)
    assert "2 of 3 videos have gaps" in caplog.text
    sayseg.export("out", "exported", partial=True)
    assert [path.name for path in Path("exported").iterdir()] == ["a"]
    assert {change.video for change in sayseg.compare("out", "out")} == {"a"}


@pytest.mark.parametrize(
    "command",
    [*COMMANDS.values(), lambda **options: sayseg.compare("out", "out", **options)],
    ids=[*COMMANDS, "compare"],
)
@pytest.mark.parametrize("change", [{"refer": "swapped"}, {"thr_s": 1}, {"same_target": True}, {"until": "coarse"}])
def test_finished_runs_with_different_settings_are_not_mixed(command, change):
    run(only="b", **change)
    with pytest.raises(sayseg.InputError, match=r"a and b were made with different settings \(\w"):
        command()
    assert "not the results of one run" in Path("out/report.html").read_text()


def test_a_step_whose_code_has_changed_is_another_setting(monkeypatch):
    monkeypatch.setattr(Vote, "version", Vote.version + 1)
    run(only="b")
    with pytest.raises(sayseg.InputError, match=r"different settings \(the code of step final, from version"):
        sayseg.export("out", "exported")
    run()
    sayseg.export("out", "exported")
    assert np.array_equal(load_masks("exported/a/0"), RED)


def test_other_weights_under_one_name_are_other_settings(checkpoint):
    for model, video in ("aott", "a"), ("deaott", "b"):
        shutil.copyfile(checkpoint(model), "model.pth")
        sayseg.run("set", refer="true", propagate="model.pth", only=video, end=2, out="weighted")
    with pytest.raises(sayseg.InputError, match=r"different settings \(model\.pth"):
        sayseg.export("weighted", "exported")


def test_a_shard_that_never_ran_leaves_its_earlier_results_outdated():
    give("true", SWAPPED)
    run(shard="1/2")
    with pytest.raises(sayseg.InputError, match="did not get to b"):
        sayseg.score("out", "set")
    run(shard="2/2")
    assert sayseg.score("out", "set").jf == 0
    sayseg.run("set", refer="true", propagate="none", shard="1/2", out="alone")
    with pytest.raises(sayseg.InputError, match="did not get to b"):
        sayseg.export("alone", "exported")


def test_a_video_that_was_taken_out_of_the_input_is_no_longer_waited_for():
    shutil.rmtree("out")
    run(stop="b")
    for home in "JPEGImages", "Annotations":
        shutil.rmtree(f"set/valid/{home}/b")
    run()
    sayseg.export("out", "exported")
    assert sorted(path.name for path in Path("exported").iterdir()) == ["a", "c"]


def test_a_run_that_fails_on_an_unchanged_video_keeps_its_masks_but_does_not_pass_them_off():
    before = files_in("out/masks")
    assert all("no frame is between" in answer.error for answer in run(start=99))
    assert files_in("out/masks") == before
    with pytest.raises(sayseg.InputError, match=r"failed on a \(no frame is between"):
        sayseg.score("out", "set")
    run()
    assert sayseg.score("out", "set").jf == 100


def test_a_wrong_request_with_other_settings_outdates_nothing():
    with pytest.raises(sayseg.UsageError, match="no device"):
        sayseg.run("set", refer="swapped", out="out", device="cuda:99")
    assert sayseg.score("out", "set").jf == 100


@pytest.mark.parametrize("writes", [["none", "none"], ["masks", "masks"], ["none", "masks"]])
def test_a_painted_mask_that_is_given_as_a_correction_stays(writes, tracker):
    painted = save("out/masks/a/0/00010.png", GREEN[2, ..., None] * np.uint8([255, 0, 0])).read_bytes()
    Path("c.csv").write_text("video,id,mask\na,0,out/masks/a/0/00010.png")
    for write in writes:
        sayseg.run("set", refer="true", corrections="c.csv", write=write, out="out")
        assert Path("out/masks/a/0/00010.png").read_bytes() == painted
        sayseg.submit("out", "set", "s.zip")
        assert np.array_equal(zipped("a", 0), GREEN)


def test_an_unchanged_mask_that_corrects_another_video_stays_while_it_is_read():
    Path("c.csv").write_text("video,id,mask\nc,0,out/masks/a/2/00010.png")
    answers = run("swapped", corrections="c.csv", write="none")
    assert ([*files_in("out/masks")], np.array_equal(answers[6].masks[2], GREEN[2])) == (["a/2/00010.png"], True)
    run("swapped")
    assert np.array_equal(load_masks("out/masks/a/2"), RED)


def test_a_painted_mask_counts_for_as_long_as_the_result_under_it_is_the_same(caplog):
    save("out/masks/a/0/00010.png", PAINTED)
    run(thr_s=1)
    sayseg.submit("out", "set", "s.zip")
    assert np.array_equal(zipped("a", 0)[2], PAINTED)
    sayseg.export("out", "exported")
    assert "not those you changed" in caplog.text
    for _ in range(2):
        run("swapped")
        assert np.array_equal(load_masks("out/masks/a/0"), [*GREEN[:2], PAINTED, *GREEN[3:]])
        with pytest.raises(sayseg.InputError, match=r"00010\.png is your mask for an earlier result"):
            sayseg.submit("out", "set", "s.zip", fill=True)
    Path("out/masks/a/0/00010.png").unlink()
    run("swapped")
    assert sayseg.score("out", "set").jf == 0


def test_an_edit_is_known_by_its_content_and_not_by_its_time():
    file = Path("out/masks/a/0/00010.png")
    before = file.stat()
    os.utime(save(file, PAINTED), ns=(before.st_atime_ns, before.st_mtime_ns))
    Path("out").rename("moved")
    shutil.copytree("moved", "out", copy_function=shutil.copy)
    run("swapped", write="none")
    assert ([*files_in("out/masks")], Path("out/edited").exists()) == (["a/0/00010.png"], False)


@pytest.mark.parametrize("path", ["overlays/a.mp4", "tracks/a.json", "results.json", "report.html"])
def test_any_other_changed_file_is_set_aside(path, caplog):
    edits = []
    for refer in "swapped", "true":
        edits.append(Path("out", path).read_bytes() + b" ")
        Path("out", path).write_bytes(edits[-1])
        run(refer)
    assert files_in("out/edited") == {f"{number}/{path}": edit for number, edit in enumerate(edits, 1)}
    assert f"moved to out/edited/2/{path}" in caplog.text


def test_an_input_that_links_into_the_output_is_refused():
    shutil.rmtree("swapped/a")
    Path("swapped/a").symlink_to("../out/masks/b")
    with pytest.raises(sayseg.UsageError, match=r"would overwrite .*swapped.a.0"):
        run("swapped")


@pytest.mark.parametrize("damage", [lambda data: data[:-500], lambda data: data[:9], lambda data: b"", None])
def test_results_json_is_rebuilt(damage):
    file = Path("out/results.json")
    whole = file.read_bytes()
    file.write_bytes(damage(whole)) if damage else file.unlink()
    assert sayseg.score("out", "set").jf == 100
    sayseg.report("out")
    assert file.read_bytes() == whole


def test_a_copy_without_hidden_files_can_be_read_and_run_into():
    run("swapped", stop="c")
    shutil.rmtree("out/.sayseg")
    with pytest.raises(sayseg.InputError, match="did not get to c"):
        sayseg.score("out", "set")
    run("swapped")
    assert sayseg.score("out", "set").jf == 0


@pytest.mark.parametrize("spoil", [Path.unlink, lambda file: file.write_text("{"), lambda file: file.write_text("[]")])
def test_a_video_whose_tracks_or_record_are_lost_is_not_left_out_in_silence(spoil):
    spoil(Path("out/tracks/b.json"))
    with pytest.raises(sayseg.InputError, match=r"tracks/b\.json"):
        sayseg.export("out", "exported")
    assert not [*Path().glob("exported"), *Path().glob(".*.partial")]
    run()
    Path("out/results.json").unlink()
    next(Path("out/.sayseg/records").iterdir()).write_text("")
    with pytest.raises(sayseg.InputError, match="damaged record"):
        sayseg.export("out", "exported")
    run()
    sayseg.export("out", "exported")


@pytest.mark.parametrize("pattern", ["results.json", ".sayseg/records/*"])
@pytest.mark.parametrize(
    "command", [run, lambda: sayseg.report("out"), lambda: sayseg.compare("out", "out"), *COMMANDS.values()]
)
def test_a_newer_format_is_refused_untouched(command, pattern):
    file = next(Path("out").glob(pattern))
    file.write_text(file.read_text().replace('"sayseg_results": 3', '"sayseg_results": 4'))
    before = files_in("out")
    with pytest.raises(sayseg.UsageError, match="has format 4"):
        command()
    assert files_in("out") == before


def test_changed_annotations_change_the_reports_scores():
    assert {row["score"] for row in report_rows().values()} == {100}
    save_frames("set/valid/Annotations/a", {5 * n: labels for n, labels in enumerate(GREEN + np.uint8(2) * RED)})
    run(stop="a")
    assert [report_rows()[video, "0"]["score"] for video in "ab"] == [None, 100]
    run(only="b")
    assert [report_rows()[video, "0"]["score"] for video in "ab"] == [0, 100]


def test_a_result_that_is_replaced_while_it_is_read_is_refused(monkeypatch):
    read, runs = Results.tracks, [lambda: run("swapped", only="a")]

    def interfering(self, video, step=None):
        if video == "b" and runs:
            runs.pop()()
        return read(self, video, step)

    monkeypatch.setattr(Results, "tracks", interfering)
    with pytest.raises(sayseg.InputError, match="replaced a in out while it was being read"):
        sayseg.submit("out", "set", "s.zip")
    assert not Path("s.zip").exists()


@pytest.mark.parametrize("moved", [0, 7, 20])
def test_a_move_that_was_cut_short_is_finished_by_the_next_command(moved, monkeypatch):
    move, left = transaction._move, iter(range(moved))

    def dying(drafted, file):
        if next(left, None) is None:
            raise SystemExit
        move(drafted, file)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(transaction, "_move", dying)
        run("swapped")
    save("out/masks/a/2/00025.png", PAINTED)
    sayseg.export("out", "exported", partial=True)
    assert np.array_equal(load_masks("exported/a/1"), GREEN) and np.array_equal(load_masks("out/masks/a/1"), GREEN)
    assert np.array_equal(load_masks("out/masks/a/2"), [*RED[:5], PAINTED])


@pytest.mark.parametrize("obstacle", ["a long name", "a long id", "a file in the way"])
def test_a_video_whose_files_cannot_be_written_fails_alone(obstacle, cli):
    name = "n" * 251 if obstacle == "a long name" else "n"
    for video in name, "z":
        save_movie(f"in/{video}.mp4", FRAMES)
    rows = [{"video": v, "id": "i" * (300 if (v, obstacle) == (name, "a long id") else 1)} for v in (name, "z")]
    Path("q.json").write_text(json.dumps([row | {"mask": "true/a/0/00000.png"} for row in rows]))
    if obstacle == "a file in the way":
        Path("out/masks/n").write_text("mine")
    outcome = cli("run", "in", "--queries", "q.json", "--propagate", "none", "--out", "out")
    assert (outcome.code, outcome.query("z", "i")["status"]) == (1, "found")
    assert "cannot be read or written" in outcome.query(name, rows[0]["id"])["error"]


@pytest.mark.parametrize("source", ["set", "a.mov"])
def test_torchvision_opens_a_coco_export(source):
    save_movie("a.mov", FRAMES, "png", "rgb24")
    save_frames("given/a/0", RED)
    sayseg.run(source, refer="true" if source == "set" else "given", propagate="none", start=2, out="part")
    sayseg.export("part", "coco/labels.json", format="coco")
    picture, annotations = (opened := CocoDetection("coco/labels_pictures", "coco/labels.json"))[1]
    assert np.abs(np.asarray(picture, int) - FRAMES[3]).mean() < 2
    assert np.array_equal(opened.coco.annToMask(annotations[0]), RED[3])


def test_pictures_of_a_video_that_has_changed_are_not_exported(caplog):
    save("set/valid/JPEGImages/a/00000.png", FRAMES[4])
    Path("set/valid/JPEGImages/b/00000.png").touch()
    sayseg.export("out", "labels.json", format="coco")
    assert sorted(path.name for path in Path("labels_pictures").iterdir()) == ["b", "c"]
    assert "a: exported without its pictures" in caplog.text


@pytest.mark.parametrize("options", [[], ["--workers", "2"]])
def test_sigterm_stops_a_run_as_ctrl_c_does(options):
    for number in range(60):
        save_frames(f"in/{number}", FRAMES)
        save_frames(f"many/{number}/0", RED)
    command = [
        sys.executable,
        "-m",
        "sayseg",
        "run",
        "in",
        "--refer",
        "many",
        "--propagate",
        "none",
        "--out",
        "stopped",
    ]
    process = subprocess.Popen([*command, *options], stderr=subprocess.PIPE, text=True, start_new_session=True)
    while process.poll() is None and not [*Path("stopped").glob("tracks/*")]:
        time.sleep(0.002)
    os.killpg(process.pid, signal.SIGTERM)
    assert ("the same command does the rest" in process.communicate()[1], process.returncode) == (True, 143)
    results = json.loads(Path("stopped/results.json").read_text())
    assert 0 < len(results["videos"]) == len(report_rows("stopped")) == 60 - len(results["unfinished"]) < 60


def test_masks_that_were_given_anew_outdate_the_videos_that_only_leaves_out():
    save("true/a/0/00010.png", PAINTED)
    run(Path("true").resolve(), only="a")
    sayseg.export("out", "exported")
    give("true", SWAPPED)
    run(only="a")
    with pytest.raises(sayseg.InputError, match="did not get to b"):
        sayseg.submit("out", "set", "s.zip")
    sayseg.export("out", "one", only="a")
    assert np.array_equal(load_masks("one/a/0"), GREEN)


def test_a_painted_mask_is_stale_once_its_query_has_other_masks_on_any_frame():
    save("out/masks/a/0/00010.png", PAINTED)
    save("true/a/0/00020.png", GREEN[4])
    run()
    with pytest.raises(sayseg.InputError, match="your mask for an earlier result"):
        sayseg.score("out", "set")


def test_a_correction_that_equals_the_mask_that_it_gave_is_still_the_users():
    mine = Path(shutil.copy("out/masks/a/2/00010.png", "out/masks/a/0/00010.png")).read_bytes()
    Path("c.csv").write_text("video,id,mask\na,0,out/masks/a/0/00010.png")
    run(corrections="c.csv")
    run()
    assert Path("out/masks/a/0/00010.png").read_bytes() == mine


def test_an_input_that_was_given_up_at_once_is_forgotten_by_the_next_run():
    save_frames("mistyped/z", FRAMES)
    with pytest.raises(KeyboardInterrupt):
        sayseg.run("mistyped", "it", out="out", progress=stop_at("z"))
    with pytest.raises(sayseg.InputError, match="did not get to z"):
        sayseg.export("out", "exported")
    run()
    sayseg.export("out", "exported")


def test_an_emptied_commit_and_lost_scores_are_mended_by_a_run():
    (draft := state_path(Path("out"), "drafts", "a", "")).mkdir()
    (draft / "commit.json").touch()
    (scores := next(Path("out/report").glob("*.scores.js"))).unlink()
    assert sayseg.score("out", "set").jf == 100
    run()
    assert (draft.exists(), scores.exists()) == (False, True)


def test_queries_in_other_words_than_the_data_sets_are_pointed_out(caplog):
    run(text=["a cat", "a red thing", "a bird"])
    sayseg.submit("out", "set", "s.zip")
    assert "6 of the queries were not asked in the data set's words, such as a/0 as 'a cat'" in caplog.text


def test_a_table_of_scores_replaces_only_another(cli):
    tables = ["t.csv", "t.csv", "t.json", "t.json", "out/tracks/a.json"]
    assert [cli("score", "out", "--truth", "set", "--table", table).code for table in tables] == [0, 0, 0, 0, 2]


def test_the_signature_lies_where_a_reader_of_format_1_does_not_take_the_folder_for_its_own():
    assert b'"sayseg_results"' not in Path("out/results.json").read_bytes()[:64]
