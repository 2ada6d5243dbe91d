import json
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import bfloat16
import pytest
from typer.testing import CliRunner

from sayseg.pipeline.cli import app
from sayseg.stages.propagate.sam2 import Sam2Propagate

from parity import save_checkpoint, synthetic_state
from samples import ColourTracker, clip, save_dataset, save_frames


def pytest_addoption(parser):
    parser.addoption("--record-steps", action="store_true", help="store what new versions of the steps compute")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str

    def query(self, video, id_="0", out="out"):
        return json.loads(Path(out, "results.json").read_text())["videos"][video]["queries"][id_]


@pytest.fixture
def cli():
    def invoke(*args):
        result = CliRunner().invoke(app, [str(arg) for arg in args], catch_exceptions=False)
        return Outcome(result.exit_code, result.stdout, result.stderr)

    return invoke


@pytest.fixture
def tracker(monkeypatch):
    """Put a tracker that follows colours in SAM 2's place, for tests of what surrounds the network."""
    stand_in = ColourTracker()
    monkeypatch.setattr(Sam2Propagate, "tracking_model", lambda self, runtime: stand_in)
    return stand_in


@pytest.fixture(autouse=True)
def own_weights_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SAYSEG_WEIGHTS", str(tmp_path / "store"))


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """Return the file of a model's synthetic weights. They are large, so they go when the tests end."""
    folder = tmp_path_factory.mktemp("checkpoints")
    yield cache(lambda model: save_checkpoint(folder / f"{model}.pth", synthetic_state(model)))
    shutil.rmtree(folder)


@pytest.fixture
def run(tracker, cli):
    """Run the command on a data set of three videos, from a given mask for each query."""
    save_dataset("set", videos=["a", "b", "c[1]"])
    _, red, green = clip()
    for video in "a", "b", "c[1]":
        for id_, masks in enumerate([red, red, green]):
            save_frames(f"given/{video}/{id_}", {10: masks[2]})
    return lambda *options, out="out": cli("run", "set", "--refer", "given", "--out", out, *options)


@pytest.fixture
def in_bfloat16():
    with bfloat16.available():
        yield


@pytest.fixture
def fresh_accelerate():
    from accelerate.state import AcceleratorState

    AcceleratorState._reset_state(reset_partial_state=True)
