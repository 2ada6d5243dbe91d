"""What a release stored opens whole today. Add a folder for each release that changes a format, and edit none."""

import json
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
import torch

import sayseg
from sayseg.stages.networks import architecture

from samples import clip, load_masks, save, save_frames

DATA = Path(__file__).parent / "data"
every_release = pytest.mark.parametrize("stored", sorted(DATA.glob("stored-*")), ids=lambda folder: folder.name)


@every_release
def test_a_run_gives_every_steps_masks_and_its_report(stored):
    _, red, green = clip(3)
    shutil.copytree(stored / "run", "run")
    for step, masks in ("a", red), ("final", red | green):
        sayseg.export("run", step, step=step)
        assert np.array_equal(load_masks(f"{step}/clip/0"), masks)
    assert '"found"' in sayseg.report("run").read_text()


@every_release
def test_a_run_gives_its_objects(stored):
    """Before 0.3.0, all that a query found was one object."""
    shutil.copytree(stored / "run", "run")
    has_objects = stored.name not in ("stored-0.1.0", "stored-0.2.0")
    sayseg.export("run", "ytvis.json", format="ytvis", pictures=False)
    exported = json.loads(Path("ytvis.json").read_text())
    assert [each["areas"] for each in exported["annotations"]] == (
        [[100] * 3, [96] * 3] if has_objects else [[196] * 3]
    )
    sayseg.report("run")
    query = json.loads(Path("run/results.json").read_text())["videos"]["clip"]["queries"]["0"]
    labels = [each["label"] for each in query["objects"]]
    assert (
        labels == [each["name"] for each in exported["categories"]] == (["ball", "box"] if has_objects else ["object"])
    )
    assert query["confidence"] == (0.75 if has_objects else 1)


@every_release
def test_a_recipe_runs_into_its_old_folder(stored):
    frames, red, _ = clip(3)
    shutil.copytree(stored, ".", dirs_exist_ok=True)
    for step in "a", "b":
        save_frames(f"{step}/clip/0", red)
    sayseg.run(save_frames("clip", frames), recipe="recipe.toml", out="run")
    assert np.array_equal(load_masks("run/masks/clip/0"), red)


@pytest.fixture
def stopped():
    """Format 1, with masks and overlays, after a rerun that was killed: a is only noted, and b has lost its record."""
    shutil.copytree(DATA / "stored-0.1.0/stopped", "out")
    for ledger in Path("out/.written").iterdir():
        ledger.touch()  # it was written last, which a checkout forgets
    for video in "ab":
        save_frames(f"in/{video}", clip(3)[0])
        save_frames(f"given/{video}/0", clip(3)[2])
    return lambda **options: sayseg.run("in", refer="given", propagate="none", out="out", **options)


def test_a_stopped_run_of_format_1_is_known_as_one_and_reading_changes_nothing(stopped):
    before = {file: file.read_bytes() for file in Path("out").rglob("*") if file.is_file()}
    with pytest.raises(sayseg.InputError, match="did not get to b"):
        sayseg.export("out", "all")
    sayseg.export("out", "some", partial=True)
    assert np.array_equal(load_masks("some/a/1"), clip(3)[2])
    assert before == {file: file.read_bytes() for file in Path("out").rglob("*") if file.is_file()}


def test_a_run_into_format_1_replaces_its_files_and_keeps_the_users(stopped):
    painted = save("out/masks/b/1/00001.png", clip(3)[1][0]).read_bytes()
    Path("out/overlays/a.mp4").write_text("cut by hand")
    os.utime("out/overlays/a.mp4", (time.time() + 1,) * 2)
    stopped()
    assert all(np.array_equal(load_masks(f"out/masks/{video}/0"), clip(3)[2]) for video in "ab")
    assert [file.read_bytes() for file in Path("out").glob("masks/*/1/*")] == [painted]
    assert [file.read_text() for file in Path("out/edited").glob("*/*/*")] == ["cut by hand"]
    assert json.loads(Path("out/results.json").read_text())["unfinished"] == []


def test_queries_can_be_added_to_format_1(stopped):
    stopped(queries=[sayseg.Query("0")], only="a", add=True)
    assert np.array_equal(load_masks("out/masks/a/1"), clip(3)[2])
    assert [*json.loads(Path("out/tracks/a.json").read_text())["tracks"]] == ["0", "1"]


@pytest.mark.parametrize("network", ["ReferFormer", "AOT", "DeAOT"])
def test_a_trained_networks_settings_names_and_shapes_fit(network):
    saved = json.loads((DATA / f"stored-0.1.0/{network.lower()}.json").read_bytes())
    torch.save(saved | {"model": {name: torch.zeros(shape) for name, shape in saved["model"].items()}}, "trained.pth")
    assert architecture(Path("trained.pth")).startswith(f"{network} tiny")
