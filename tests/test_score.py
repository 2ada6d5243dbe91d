import json
from pathlib import Path

import numpy as np
import pytest

import sayseg
from sayseg.eval.metrics import contour_accuracy, region_similarity

from samples import clip, save_dataset, save_frames

_, RED, GREEN = clip()


@pytest.fixture
def predictions():
    save_dataset("set", videos=["a"])
    for id_, masks in enumerate([RED, np.zeros_like(RED), GREEN]):
        save_frames(f"theirs/masks/a/{id_}", {5 * n: mask for n, mask in enumerate(masks)})


def test_expressions_are_averaged(cli, predictions):
    printed = json.loads(cli("score", "theirs", "--truth", "set", "--json").stdout)
    assert [printed[name] for name in ("J&F", "J", "F")] == pytest.approx([200 / 3] * 3)
    assert [score.jf for score in sayseg.score("theirs", "set").expressions.values()] == [100, 0, 100]


def test_a_missing_mask_is_never_skipped(cli, predictions):
    Path("theirs/masks/a/1/00010.png").unlink()
    outcome = cli("score", "theirs", "--truth", "set")
    assert (outcome.code, outcome.stdout) == (1, "")
    assert "00010.png" in outcome.stderr


OFFICIAL = np.load(Path(__file__).parent / "data" / "davis_metrics.npz")


@pytest.mark.parametrize(
    ("name", "j", "f"),
    [
        case
        for case in zip(*(OFFICIAL[key].tolist() for key in ("names", "J", "F")), strict=True)
        if "void" not in case[0]
    ],
)
def test_metrics_equal_the_davis_toolkit(name, j, f):
    pair = OFFICIAL[f"{name}_prediction"], OFFICIAL[f"{name}_truth"]
    assert (region_similarity(*pair), contour_accuracy(*pair)) == pytest.approx((j, f), abs=1e-9)
