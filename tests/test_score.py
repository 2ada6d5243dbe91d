import json
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import sayseg
from sayseg.eval.metrics import Comparison, Shape
from sayseg.eval.protocols import Series, summarised
from sayseg.eval.scores import Score
from sayseg.stages.mask import Mask

from samples import clip, save_dataset, save_davis, save_frames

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


@pytest.mark.parametrize(("name", "j", "f"), [*zip(*(OFFICIAL[k].tolist() for k in ("names", "J", "F")), strict=True)])
def test_metrics_equal_the_davis_toolkit(name, j, f):
    kept = ~OFFICIAL.get(f"{name}_void", np.False_)
    found = Shape(OFFICIAL[f"{name}_prediction"] & kept).compared(Shape(OFFICIAL[f"{name}_truth"] & kept))
    assert (found.j, found.f) == pytest.approx((j, f), abs=1e-9)


def test_recall_and_decay():
    score = Score.over([Comparison(shared, 10, 10, 0.5, 1) for shared in (10, 10, 10, 5, 5, 5, 0, 0, 0)])
    assert (score.j_recall, score.f_recall, score.j_decay, score.f_decay) == pytest.approx((100 / 3, 0, 100, 0))


def test_each_expression_goes_to_a_table_as_text(cli, predictions):
    meta = Path("set/meta_expressions/valid/meta_expressions.json")
    meta.write_text(meta.read_text().replace('"2": {', '"=1+1": {'))
    Path("theirs/masks/a/2").rename("theirs/masks/a/=1+1")
    for table in "t.csv", "t.json":
        assert "protocol expression" in cli("score", "theirs", "--truth", "set", "--table", table).stdout
    assert [(row["id"], row["J"]) for row in json.loads(Path("t.json").read_text())][1:] == [("1", 0), ("=1+1", 100)]
    assert Path("t.csv").read_text().splitlines()[3].startswith("a,'=1+1,100.0,")


@pytest.fixture
def davis():
    """Void covers the left of the red square. Annotator 1 swaps the two objects, and 2 misses the first frame."""
    save_davis("davis", void=np.s_[:, :, :8])
    for annotator in range(4):
        for number, masks in enumerate([GREEN, RED] if annotator == 1 else [RED, GREEN]):
            save_frames(f"theirs/masks/classic-car/{4 * number + annotator}", masks)
    for id_ in 2, 6:
        save_frames(f"theirs/masks/classic-car/{id_}", {0: np.zeros_like(RED[0])})


def test_the_unsupervised_protocol_matches_objects_ignores_void_and_averages_annotators(davis):
    scores = sayseg.score("theirs", "davis")
    assert scores.protocol == "davis-unsupervised"
    assert [*scores.others.values()] == pytest.approx([100, 100, 500 / 6, 100])
    assert scores.jf == pytest.approx(2300 / 24)


def test_the_semi_supervised_protocol_drops_the_ends_and_takes_void_for_background(davis):
    scores = sayseg.score("theirs", "davis", protocol="davis-semi").expressions
    assert [scores["classic-car", id_].j for id_ in "056"] == pytest.approx([45, 0, 100])


def test_pictures_of_object_numbers_score_as_masks_do(davis):
    sayseg.submit("theirs", "davis", "davis.zip")
    ZipFile("davis.zip").extractall("numbered")
    assert sayseg.score("numbered", "davis") == sayseg.score("theirs", "davis")


def series(*frames, id_="0"):
    return Series("v", id_, [Comparison(shared, ours, true, 0.0, 1.0) for shared, ours, true in frames])


def test_avos_pools_the_frames():
    both = [series((1, 1, 1)), series(*[(0, 1, 1)] * 3, id_="1")]
    assert (summarised("avos", both).j, summarised("expression", both).j) == (25, 50)


def test_precision_needs_an_iou_strictly_above():
    figures = summarised("a2d", [series((1, 1, 2), (7, 7, 10), (88, 88, 88))]).others
    assert [figures[name] for name in ("P@0.5", "P@0.7", "overall IoU", "mean IoU")] == pytest.approx(
        [200 / 3, 100 / 3, 96, 220 / 3]
    )


@pytest.mark.parametrize("seed", range(3))
def test_map_equals_pycocotools(seed):
    random, frames, found = np.random.default_rng(seed), [], []
    truth = COCO()
    truth.dataset = {"info": {}, "categories": [{"id": 1}], "images": [], "annotations": []}
    for n in range(1, 41):
        true, ours = (np.arange(400).reshape(20, 20) < random.integers(100, 400) for _ in range(2))
        frames.append(replace(Shape(ours).compared(Shape(true)), confidence=random.random()))
        true, ours = ({"size": [20, 20], "counts": Mask.encode(x, 1).counts} for x in (true, ours))
        place = {"id": n, "image_id": n, "category_id": 1}
        truth.dataset["images"].append({"id": n, "height": 20, "width": 20})
        truth.dataset["annotations"].append(place | {"segmentation": true, "area": 1, "iscrowd": 0})
        found.append(place | {"segmentation": ours, "score": frames[-1].confidence})
    truth.createIndex()
    official = COCOeval(truth, truth.loadRes(found), "segm")
    official.evaluate(), official.accumulate(), official.summarize()
    assert summarised("a2d", [Series("v", "0", frames)]).others["mAP"] == pytest.approx(100 * official.stats[0])


@pytest.mark.parametrize("protocol", ["davis-unsupervised", "davis-semi"])
def test_davis_scores_an_object_that_no_sentence_describes(protocol):
    meta = save_dataset("set", videos=["a"])
    meta.write_text(json.dumps({"videos": {"a": {"expressions": {"0": {"exp": "green", "obj_id": "2"}}}}}))
    save_frames("theirs/masks/a/0", {5 * n: mask for n, mask in enumerate(GREEN)})
    scores = sayseg.score("theirs", "set", protocol=protocol)
    assert {id_: score.jf for (_, id_), score in scores.expressions.items()} == {"object 1 of annotator 0": 0, "0": 100}
    assert scores.jf == 50


def test_predictions_numbered_from_1_are_not_shifted_where_the_first_frame_is_not_scored():
    save_davis("davis")
    for id_ in range(8):
        save_frames(f"theirs/masks/classic-car/{id_}", dict(enumerate(GREEN if id_ > 3 else RED, 1)))
    assert sayseg.score("theirs", "davis", protocol="davis-semi").jf == 100
