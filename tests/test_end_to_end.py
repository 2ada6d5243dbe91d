"""The main job on the real models."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sayseg

from samples import DEMO, demo_frames, load_masks, save, save_frames, save_movie

pytestmark = pytest.mark.models

WOMAN = "the woman with blonde hair"
# A point on each one's back or chest, as (x, y), in every third of the demo clip's first 9 frames. Model-labelled.
ON_THE_MAN = [(418, 350), (452, 345), (478, 345)]
ON_THE_WOMAN = [(283, 490), (295, 490), (310, 485)]
ON_CONES = [(42, 185), (171, 200), (299, 202), (447, 194)]
RECIPE = """[steps]
coarse = {refer = "zeroshot", at_least = 1}
refined = {propagate = "sam2.1-tiny", input = "coarse"}
final = {vote = ["refined"]}"""


def command(*args):
    """Run in a fresh interpreter. Return what it printed, and whether it imported PyTorch."""
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "sayseg", *args], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout, " torch\n" in done.stderr


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    home = tmp_path_factory.mktemp("first")
    save_movie(home / "walk.mp4", demo_frames()[:9:3], options={"crf": "12"})
    (home / "recipe.toml").write_text(RECIPE)
    args = ["run", home / "walk.mp4", "--recipe", home / "recipe.toml", "--out", home / "out"]
    args += ["--speech", DEMO / "query.wav", "--text", WOMAN]
    printed, used_torch = command(*args)
    assert used_torch
    return home, args, printed


def test_a_spoken_and_a_typed_query_find_two_people(first_run):
    out = first_run[0] / "out"
    man, woman = load_masks(out / "masks/walk/0"), load_masks(out / "masks/walk/1")
    for masks, points in (man, ON_THE_MAN), (woman, ON_THE_WOMAN):
        assert [mask[y, x] for mask, (x, y) in zip(masks, points, strict=True)] == [True] * 3
        assert all(1500 < area < 6000 for area in masks.sum((1, 2)))
    assert not (man & woman).any()
    spoken = json.loads((out / "results.json").read_text())["videos"]["walk"]["queries"]["0"]
    assert "red and blue jacket" in spoken["heard"].lower()
    assert spoken["steps"]["coarse"]["candidates"][0]["label"] == "person"


def test_the_shipped_recipe_follows_both_through_a_clip_on_workers():
    """Nothing is switched off, and each worker loads its own models."""
    save_movie("in/walk.mp4", demo_frames()[:7], options={"crf": "12"})
    save("in/still.png", demo_frames()[0])
    command(
        "run", "in", "--text", "the man in the red and blue jacket", "--text", WOMAN, "--workers", "2", "--out", "out"
    )
    for id_, points in enumerate([ON_THE_MAN, ON_THE_WOMAN]):
        walk, [still] = load_masks(f"out/masks/walk/{id_}"), load_masks(f"out/masks/still/{id_}")
        assert [mask[y, x] for mask, (x, y) in zip([still, *walk[::3]], points[:1] + points, strict=True)] == [True] * 4
        assert all(1500 < area < 6000 for area in walk.sum((1, 2)))
    steps = json.loads(Path("out/results.json").read_text())["videos"]["walk"]["queries"]["0"]["steps"]
    assert steps["coarse"]["examined"] < steps["refined"]["examined"] == 7


@pytest.mark.usefixtures("in_bfloat16")
def test_bfloat16_hears_and_finds_the_same(first_run):
    home = first_run[0]
    [man] = sayseg.run(home / "walk.mp4", speech=DEMO / "query.wav", recipe=home / "recipe.toml", precision="bfloat16")
    sayseg.unload()
    exact = load_masks(home / "out/masks/walk/0")
    assert "red and blue jacket" in man.heard.lower()
    assert (man.masks & exact).sum() > 0.9 * (man.masks | exact).sum()


def test_a_cached_rerun_does_not_even_import_pytorch(first_run):
    _, args, printed = first_run
    assert command(*args) == (printed, False)


def test_a_query_alone_gives_what_it_gave_beside_another(first_run):
    home = first_run[0]
    [alone] = sayseg.run(home / "walk.mp4", WOMAN, recipe=home / "recipe.toml")
    assert np.array_equal(alone.masks, load_masks(home / "out/masks/walk/1"))


def test_new_queries_reuse_the_proposals_and_fail_on_their_own(first_run, monkeypatch):
    home = first_run[0]
    monkeypatch.delattr("sayseg.stages.refer.zeroshot.propose.detr.Detector.detect")
    options = {"recipe": home / "recipe.toml", "cache": home / "out/cache", "until": "coarse"}
    van, long = sayseg.run(home / "walk.mp4", ["the white van", "a very " * 80 + "long query"], **options)
    assert van.masks[van.keyframe, 70, 680]
    assert "shorten it" in long.error


def test_a_plural_with_an_exception_and_an_absent_person(first_run):
    home = first_run[0]
    said = ["everyone except the woman with blonde hair", "the man in a yellow coat"]
    options = {"recipe": home / "recipe.toml", "cache": home / "out/cache", "until": "coarse"}
    others, nobody = sayseg.run(home / "walk.mp4", said, **options)
    assert len(others.objects) == 5
    assert not any(others.masks[:, y, x].any() for x, y in ON_THE_WOMAN)
    assert not nobody.found and nobody.confidence > 0.5


def test_what_is_not_there_is_not_found_and_things_without_a_class_are():
    picture = demo_frames()[0]
    elephant, guitar, tripod, cone = sayseg.run(picture, ["the elephant", "a guitar", "the tripod", "the traffic cone"])
    assert not (elephant.found or guitar.found or elephant.masks.any())
    assert tripod.masks[0, 380, 503] and tripod.masks.sum() < 2500
    assert any(cone.masks[0, y, x] for x, y in ON_CONES) and cone.masks.sum() < 20 * 25


def test_a_picture_of_nothing_is_answered_with_not_found_and_a_missing_recording_fails(cli):
    save_frames("set/JPEGImages/grey", np.full((1, 60, 80, 3), 120, np.uint8))
    expressions = {"0": {"exp": "replaced"}, "1": {"exp": "replaced"}}
    Path("set/meta_expressions.json").write_text(json.dumps({"videos": {"grey": {"expressions": expressions}}}))
    Path("speech").mkdir()
    Path("speech/grey_0.wav").write_bytes((DEMO / "query.wav").read_bytes())
    outcome = cli("run", "set", "--speech-dir", "speech", "--out", "out")
    assert (outcome.code, outcome.query("grey")["status"]) == (1, "not found")
    assert not load_masks("out/masks/grey/0").any()
    assert "no recording speech/grey_1" in outcome.stderr


def test_with_the_models_downloaded_no_network_is_needed(first_run, monkeypatch):
    sayseg.unload()
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it went to the network"))
    [answer] = sayseg.run(np.full((60, 80, 3), 120, np.uint8), speech=DEMO / "query.wav")
    assert "jacket" in answer.heard
