"""submit, check and export."""

import io
import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import av
import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO

import sayseg

from samples import clip, load_masks, save_dataset, save_frames, save_movie

FRAMES, RED, GREEN = clip()


@pytest.fixture
def run(tracker):
    save_dataset("set", absent=["c"])
    for video in "ab":
        for id_, masks in enumerate([RED, RED, GREEN]):
            save_frames(f"given/{video}/{id_}", {10: masks[2]})
    return lambda **options: sayseg.run("set", refer="given", out="out", **options)


def png(pixels):
    Image.fromarray(pixels).save(stream := io.BytesIO(), "PNG")
    return stream.getvalue()


@pytest.mark.parametrize(("format", "root"), [("ytvos", "Annotations"), ("mevis", "")])
def test_a_submission_holds_the_masks_under_its_root(format, root, run, cli):
    run()
    assert cli("submit", "out", "--dataset", "set", "--format", format, "--zip", "s.zip").stdout.startswith("s.zip: 36")
    ZipFile("s.zip").extractall("opened")
    assert np.array_equal(load_masks(Path("opened", root, "b/2")), GREEN)
    assert cli("check", "s.zip", "--dataset", "set", "--format", format).code == 0


def test_other_tools_masks_are_brought_to_the_format():
    save_dataset("set", videos=["a"])
    for id_, masks in enumerate([RED.astype(np.uint8), RED[..., None] * np.uint8([0, 200, 0]), GREEN]):
        save_frames(f"theirs/masks/a/{id_}", {5 * n: mask for n, mask in enumerate(masks)})
    sayseg.submit("theirs", "set", "s.zip")
    ZipFile("s.zip").extractall("opened")
    assert all(np.array_equal(load_masks(f"opened/Annotations/a/{id_}"), RED) for id_ in "01")


@pytest.mark.parametrize(
    ("options", "spoil", "cause"),
    [
        ({}, lambda: Path("out/masks/a/1/00005.png").unlink(), "a/1/00005.png is missing"),
        ({"until": "refined"}, None, "stopped it at step refined"),
        ({"propagate": "none"}, None, "only 1 of the 6 frames"),
        ({}, "given/b/1", "query 1 of b failed"),
    ],
)
def test_an_incomplete_run_is_refused_unless_filled(options, spoil, cause, run, cli):
    if isinstance(spoil, str):
        shutil.rmtree(spoil)
    run(**options)
    if callable(spoil):
        spoil()
    refused = cli("submit", "out", "--dataset", "set", "--zip", "s.zip")
    assert (refused.code, cause in refused.stderr, [*Path().glob("*.zip")]) == (1, True, [])
    assert cli("submit", "out", "--dataset", "set", "--zip", "s.zip", "--fill").code == 0
    assert sayseg.check("s.zip", "set") == []


def test_only_our_own_zip_is_replaced(run):
    run()
    for _ in range(2):
        sayseg.submit("out", "set", "s.zip")
    ZipFile("valid.zip", "w").close()
    with pytest.raises(sayseg.UsageError, match="did not write it"):
        sayseg.submit("out", "set", "valid.zip")


def test_check_names_every_fault(run, cli):
    run()
    sayseg.submit("out", "set", "s.zip")
    with ZipFile("s.zip") as sound, ZipFile("bad.zip", "w") as bad:
        files = {name.removeprefix("Annotations/"): sound.read(name) for name in sound.namelist()}
        del files["a/0/00000.png"]
        files["a/0/00005.png"] = png(np.zeros((5, 7), np.uint8))
        files["a/0/00010.png"] = png(FRAMES[0])
        files["a/0/00015.png"] = png(RED[0].astype(np.uint8))
        files["a/0/00020.png"] = files["a/0/00020.png"][:60]
        files["a/.DS_Store"] = b""
        for name, data in files.items():
            bad.writestr(f"mine/{name}", data)
    outcome = cli("check", "bad.zip", "--dataset", "set")
    assert (outcome.code, outcome.stdout.splitlines()) == (
        1,
        [
            "wrong root: the masks are under mine/, and must be under Annotations/",
            "missing: Annotations/a/0/00000.png",
            "extra: mine/a/.DS_Store",
            "size 7x5, not 64x48: mine/a/0/00005.png",
            "mode RGB, not L: mine/a/0/00010.png",
            "value 1, not one of [0, 255]: mine/a/0/00015.png",
            "not a whole PNG: mine/a/0/00020.png",
            "bad.zip: 7 problem(s)",
        ],
    )
    Path("cut.zip").write_bytes(Path("s.zip").read_bytes()[:999])
    assert "truncated" in sayseg.check("cut.zip", "set")[0]


def test_tracks_alone_can_be_scored_and_submitted(run):
    run()
    shutil.rmtree("out/masks")
    assert (sayseg.score("out", "set").jf, sayseg.submit("out", "set", "s.zip")) == (100, 36)


def test_any_step_is_exported_as_pngs_but_over_nothing(run, cli):
    run()
    assert cli("export", "out", "--to", "coarse", "--step", "coarse").code == 0
    assert np.array_equal(load_masks("coarse/a/2"), GREEN * (np.arange(6) == 2)[:, None, None])
    assert cli("export", "out", "--to", "coarse").code == 2
    shutil.rmtree("out/cache")
    assert "no longer has step coarse" in cli("export", "out", "--to", "x", "--step", "coarse").stderr


def test_pycocotools_reads_both_json_formats(run):
    run()
    for format in "coco", "ytvis":
        sayseg.export("out", f"{format}.json", format=format)
    coco = COCO("coco.json")
    last = coco.imgToAnns[12][2]
    assert (coco.imgs[12]["file_name"], last["expression"], last["bbox"]) == (
        "b/00025.jpg",
        "the green one",
        [40, 25, 12, 8],
    )
    assert np.array_equal(coco.annToMask(last), GREEN[5])
    track = json.loads(Path("ytvis.json").read_text())["annotations"][3]
    assert track["video_id"] == 2
    assert np.array_equal(rle.decode(track["segmentations"]).transpose(2, 0, 1), RED)


@pytest.mark.parametrize("width", [62, 63])
def test_a_matte_has_the_sources_size_and_timing(width):
    frames, red, _ = clip(4, 47, width)
    times = [0, 0.04, 0.3, 0.35]
    save_frames("given/clip/0", red)
    sayseg.run(
        save_movie("clip.mkv", frames, pix_fmt="yuv444p", times=times), refer="given", propagate="none", out="out"
    )
    sayseg.export("out", "mattes", format="matte")
    with av.open("mattes/clip/0.mov") as container:
        decoded = [(frame.time, frame.to_ndarray(format="rgb24")[..., 0]) for frame in container.decode(video=0)]
    assert [time for time, _ in decoded] == pytest.approx(times)
    assert np.abs(np.stack([matte for _, matte in decoded]) - 255.0 * red).max() <= 4
