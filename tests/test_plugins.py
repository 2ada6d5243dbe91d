"""Users' own models, starting from the examples in the manual."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sayseg
from sayseg.stages.listen import listener
from sayseg.stages.listen.recognition import Recognition

from samples import DEMO, clip, save_dataset, save_frames, save_movie

MANUAL = (DEMO.parent / "docs" / "plugins.md").read_text(encoding="utf-8")
EXAMPLES = "\n\n".join(re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL))
REFERRER, PROPAGATOR = "colours:ColourReferrer", "colours:ColourPropagator"
FRAMES, RED, GREEN = clip()


@pytest.fixture(autouse=True)
def users_file(in_scratch_folder, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("colours.py").write_text(EXAMPLES)


def referrer(body, init="pass"):
    """Write a referrer whose method is this one line."""
    source = (
        f"class Mine:\n version = 1\n def __init__(self, device, **o): {init}\n def refer(self, frames, text): {body}"
    )
    Path("mine.py").write_text(f"import os, numpy as np, torch\nFULL = np.ones({RED[0].shape}, bool)\n{source}")
    return "mine:Mine"


def run(text="the red one", **options):
    return sayseg.run(FRAMES, text, **{"refer": REFERRER, "propagate": "none", "cache": "cache", **options})


def test_the_manuals_referrer_runs_on_workers_and_again_when_its_version_is_raised():
    def computed():
        options = ["--text", "the red ball", "--refer", REFERRER, "--propagate", "none", "--workers", "2"]
        subprocess.run(
            [Path(sys.executable).with_name("sayseg"), "run", "videos", *options, "--out", "out"], check=True
        )
        return Path("calls").read_text().split()

    for name in "abc":
        save_frames(f"videos/{name}", np.roll(FRAMES, ord(name), 0))
    Path("version.py").write_text("VERSION = 1")
    noting = "text):\n        print(os.getpid(), file=open('calls', 'a'))\n"
    source = EXAMPLES.replace("text):\n", noting).replace("version = 1", "version = VERSION")
    Path("colours.py").write_text(f"import os\nfrom version import VERSION\n{source}")
    first = computed()
    assert len(first) == 3 and str(os.getpid()) not in first
    assert computed() == first
    Path("version.py").write_text("VERSION = 20")
    assert len(computed()) == 6
    [answer] = sayseg.run("videos/a", refer="out/masks", propagate="none")
    assert np.array_equal(answer.masks, np.roll(RED, ord("a"), 0))


def test_the_manuals_recipe_runs_from_another_folder_and_its_options_count():
    Path("project").mkdir()
    Path("colours.py").rename("project/colours.py")
    Path("project/r.toml").write_text(recipe := re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1])
    red, green, blue = sayseg.run(FRAMES, ["red", "green", "purple"], recipe="project/r.toml", cache="cache")
    assert np.array_equal([red.masks, green.masks], [RED, GREEN])
    assert (blue.found, blue.error) == (False, None)
    Path("project/r.toml").write_text(recipe.replace("40", "256"))
    assert sayseg.run(FRAMES, "red", recipe="project/r.toml", cache="cache")[0].steps["coarse"].pixels(0).all()


def test_a_plugin_is_voted_scored_and_submitted(tracker, cli):
    save_dataset("set", videos=["a"])
    Path("colours.py").write_text(EXAMPLES.replace("if name in text.lower()", "if name == 'red'"))
    options = ["--refer", REFERRER, "--refer", "colours.py:ColourReferrer", "--propagate", PROPAGATOR]
    assert cli("run", "set", *options, "--out", "out").query("a")["steps"]["final"]["voters"] == 2
    assert [score.jf for score in sayseg.score("out", "set").expressions.values()] == [100, 100, 0]
    assert sayseg.submit("out", "set", "s.zip") == 3 * len(FRAMES)
    assert tracker.encoded == 0


def test_an_edit_or_another_checkpoint_is_never_served_from_the_cache():
    assert run(refer=referrer("yield 0, FULL, 0.5"))[0].confidence == 0.5
    assert not run(refer="mine:Mine")[0].seconds
    assert run(refer=referrer("yield 0, FULL, 0.7"))[0].confidence == 0.7
    referrer("yield 0, FULL, self.sure", init="self.sure = float(o['checkpoint'].read_text())")
    Path("r.toml").write_text('[steps]\na = {refer = "mine:Mine", checkpoint = "weights"}')
    for confidence in 0.1, 0.2:
        Path("weights").write_text(str(confidence))
        assert sayseg.run(FRAMES, "it", recipe="r.toml", cache="cache")[0].confidence == confidence


def test_copies_of_one_file_in_two_folders_are_two_models():
    referrer("yield 0, FULL, float(os.path.basename(os.path.dirname(__file__)))")
    for folder in "0.25", "0.75":
        Path(folder).mkdir()
        Path("mine.py").copy_into(folder)
    steps = run(refer=["0.25/mine.py:Mine", "0.75/mine.py:Mine"])[0].steps
    assert (steps["coarse-1"].confidence, steps["coarse-2"].confidence) == (0.25, 0.75)


def test_frames_are_indexed_and_sliced_like_a_list_and_may_be_changed():
    save_movie("a.mp4", FRAMES)
    same = "np.array_equal([frames[-1], *frames[4::-2], *frames[:0]], [[*frames][n] for n in (5, 4, 2, 0)])"
    name = referrer(f"frames[0][:] = 0; yield np.int64(len(frames) - 1), torch.tensor(FULL * {same}), torch.ones(())")
    assert sayseg.run("a.mp4", "it", refer=name, propagate="none")[0].keyframe == 5
    assert run(refer=name)[0].keyframe == 5
    assert np.array_equal(FRAMES, clip()[0])


def test_a_spoken_query_arrives_as_its_transcript(monkeypatch):
    monkeypatch.setattr(listener, "_listen", lambda *_: Recognition(np.zeros((1, 1), np.float32), {"The green.": 0.0}))
    [answer] = run((), speech=DEMO / "query.wav")
    assert (answer.heard, np.array_equal(answer.masks, GREEN)) == ("The green.", True)
    with pytest.raises(sayseg.UsageError, match="bridge"):
        run(listen="stbridge")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("yield 0, FULL.T, 1", "shape"),
        ("yield 0, FULL * 0.3, 1", "threshold it"),
        ("yield 0, FULL, 7.5", "confidence 7.5"),
        ("yield 0, FULL, float('nan')", "confidence nan"),
        ("yield -1, FULL, 1", "outside"),
        ("yield from [(0, FULL, 1)] * 2", "twice"),
        ("yield 0, FULL, 1 / 0", "ZeroDivisionError.*mine.py:6"),
    ],
)
def test_a_wrong_answer_fails_only_its_query_and_names_the_cause(body, cause):
    wrong, right = run(["bad", "good"], refer=referrer(f"yield from (lambda: ({body}))() if text == 'bad' else []"))
    assert re.search(cause, wrong.error) and right.error is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"refer": "colors:ColourReferrer"}, "cannot import colors"),
        ({"refer": "colours:Other"}, "has no class Other"),
        ({"refer": PROPAGATOR}, "no method refer"),
        ({"propagate": REFERRER}, "no method new_tracker"),
        ({"propagate": "colours:ColourTracker"}, "version = 1"),
        ({"refer": "mine:Mine"}, "KeyError.*mine.py:5"),
    ],
)
def test_a_plugin_that_cannot_start_stops_the_run(options, cause):
    referrer("pass", init="o['missing']")
    with pytest.raises(sayseg.UsageError, match=cause):
        run(**options)


def test_workers_keep_a_large_model_loaded():
    """joblib would restart a worker that has grown by 300 MB."""
    for name in range(5):
        save_frames(f"videos/{name}", np.roll(FRAMES, name, 0))
    loading = "self.weights = np.ones(50_000_000); print('loaded', file=open('loads', 'a'))"
    name = referrer("import time; time.sleep(1.1); yield 0, FULL, 1", init=loading)
    assert all(answer.found for answer in sayseg.run("videos", "it", refer=name, propagate="none", workers=2))
    assert len(Path("loads").read_text().split()) <= 2
