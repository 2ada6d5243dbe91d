"""What a release stored opens whole today. Add a folder for each release that changes a format, and edit none."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import sayseg
from sayseg.stages.networks import architecture

from samples import clip, load_masks, save_frames

pytestmark = pytest.mark.parametrize(
    "stored", sorted(Path(__file__).parent.glob("data/stored-*")), ids=lambda p: p.name
)


def test_a_run_gives_every_steps_masks_and_its_report(stored):
    _, red, green = clip(3)
    shutil.copytree(stored / "run", "run")
    for step, masks in ("a", red), ("final", red | green):
        sayseg.export("run", step, step=step)
        assert np.array_equal(load_masks(f"{step}/clip/0"), masks)
    assert '"found"' in sayseg.report("run").read_text()


def test_a_recipe_runs_into_its_old_folder(stored):
    frames, red, _ = clip(3)
    shutil.copytree(stored, ".", dirs_exist_ok=True)
    for step in "a", "b":
        save_frames(f"{step}/clip/0", red)
    sayseg.run(save_frames("clip", frames), recipe="recipe.toml", out="run")
    assert np.array_equal(load_masks("run/masks/clip/0"), red)


@pytest.mark.parametrize("network", ["ReferFormer", "AOT", "DeAOT"])
def test_a_trained_networks_settings_names_and_shapes_fit(stored, network):
    saved = json.loads((stored / f"{network.lower()}.json").read_bytes())
    torch.save(saved | {"model": {name: torch.zeros(shape) for name, shape in saved["model"].items()}}, "trained.pth")
    assert architecture(Path("trained.pth")).startswith(f"{network} tiny")
