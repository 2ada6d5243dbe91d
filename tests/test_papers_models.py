"""ReferFormer and AOT as steps, from checkpoint files with synthetic weights."""

import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import torch

import sayseg
from sayseg.stages.refer.referformer import roberta
from sayseg.third_party.aot.network import Aot
from sayseg.third_party.referformer.network import ReferFormer

from parity import CASES, DEVICES, recorded
from samples import DEMO, clip, load_masks, save_frames
from synthetic_weights import synthetic_clip

PICTURES, LABELS = synthetic_clip(5, 48, 64, 1)


@pytest.fixture
def letters_as_tokens(monkeypatch):
    monkeypatch.setattr(roberta, "tokenize", lambda sentence: [0, *sentence.encode(), 2])


@pytest.fixture
def small(checkpoint, letters_as_tokens):
    """Write a recipe whose ReferFormer works at the frames' own size."""

    def write(settings="", more=""):
        file = checkpoint("referformer_resnet50").as_posix()
        Path("recipe.toml").write_text(f'[steps.coarse]\nrefer = "{file}"\nshort_side = 48\n{settings}\n{more}')
        return "recipe.toml"

    return write


def count_calls(monkeypatch, kind, method):
    calls, original = [], getattr(kind, method)
    monkeypatch.setattr(kind, method, lambda *args: calls.append(1) or original(*args))
    return calls


@pytest.mark.models
def test_the_tokens_are_the_authors():
    name = "referformer_resnet50_pipeline"
    assert [roberta.tokenize(CASES[name]["caption"])] == recorded(name)["input_ids"].tolist()


@pytest.mark.parametrize("device", DEVICES)
def test_raw_frames_give_the_authors_masks(device, checkpoint, cli, monkeypatch):
    case, want = CASES["referformer_resnet50_pipeline"], recorded("referformer_resnet50_pipeline")
    monkeypatch.setattr(roberta, "tokenize", {case["caption"]: want["input_ids"][0].tolist()}.get)
    frames = save_frames("clip", synthetic_clip(case["frames"], case["height"], case["width"], 1)[0])
    options = "--refer", checkpoint("referformer_resnet50"), "--propagate", "none", "--device", device
    outcome = cli("run", frames, "--text", case["caption"], *options, "--out", "out")
    assert (load_masks("out/masks/clip/0") != want["masks"]).mean() < 1e-3
    best = torch.tensor(want["pred_logits"][0, :, case["query"]]).sigmoid().max()
    assert outcome.query("clip")["confidence"] == pytest.approx(float(best), abs=1e-4)
    assert outcome.query("clip")["steps"]["coarse"]["candidates"][0]["label"] == f"slot {case['query']}"


def test_queries_share_the_backbone_and_nothing_else(small, monkeypatch):
    seen = count_calls(monkeypatch, ReferFormer, "encode_clip")
    together = sayseg.run(PICTURES, ["a ball", "the zebra, running"], recipe=small())
    assert len(seen) == 1
    [alone] = sayseg.run(PICTURES, "Please select the  Zebra, running.", recipe=small())
    assert alone.track.masks == together[1].track.masks != together[0].track.masks


def test_a_long_video_goes_in_windows(small):
    [whole] = sayseg.run(PICTURES, "a ball", recipe=small("window = 3"))
    parts = [sayseg.run(part, "a ball", recipe=small())[0].masks for part in (PICTURES[:3], PICTURES[3:])]
    assert np.array_equal(whole.masks, np.concatenate(parts))


def test_it_answers_unless_a_threshold_says_absent(small):
    assert sayseg.run(PICTURES, "a ball", recipe=small())[0].found
    assert not sayseg.run(PICTURES, "a ball", recipe=small("absent_below = 0.999"))[0].found


def test_a_query_too_long_for_roberta_fails_alone(small):
    long, short = sayseg.run(PICTURES, ["ball " * 200, "a ball"], recipe=small())
    assert "RoBERTa reads 512" in long.error
    assert short.error is None


@pytest.mark.parametrize("propagator", ["aott", "deaott", pytest.param("sam2.1-tiny", marks=pytest.mark.models)])
def test_referformer_seeds_any_propagator(propagator, small, checkpoint):
    model = f'"{propagator}"\nside = 128' if "sam" in propagator else f'"{checkpoint(propagator).as_posix()}"'
    [answer] = sayseg.run(
        PICTURES, "a ball", recipe=small(more=f'[steps.refined]\ninput = "coarse"\npropagate = {model}')
    )
    keyframe = answer.steps["coarse"].keyframe
    assert (answer.keyframe, len(answer.track.masks)) == (keyframe, len(PICTURES))
    assert np.array_equal(answer.masks[keyframe], answer.steps["coarse"].pixels(keyframe))


@pytest.mark.models
def test_the_zero_shot_referrer_seeds_aot(checkpoint):
    with av.open(DEMO / "campus.mp4") as container:
        pictures = np.stack([frame.to_ndarray(format="rgb24")[215:471, 380:636] for frame in container.decode(video=0)])
    tracker = f'[steps.b]\npropagate = "{checkpoint("aott").as_posix()}"\ninput = "a"'
    Path("r.toml").write_text(f'[steps.a]\nrefer = "zeroshot"\nat_least = 1\nproposals = 1\n{tracker}')
    [answer] = sayseg.run(pictures[:3], "the man", recipe="r.toml")
    assert (answer.keyframe, len(answer.track.masks)) == (answer.steps["a"].keyframe, 3)
    assert answer.found


@pytest.mark.parametrize("device", DEVICES)
def test_aot_goes_both_ways_and_overlapping_queries_do_not_compete(device, checkpoint, monkeypatch):
    save_frames("both/video/0", {2: LABELS[2] == 1})
    save_frames("both/video/1", {2: LABELS[2] > 0})
    save_frames("last/video/1", {0: LABELS[2] > 0})
    encoded = count_calls(monkeypatch, Aot, "encode")
    _, wide = sayseg.run(PICTURES, refer="both", propagate=str(checkpoint("aott")), device=device)
    assert len(encoded) <= len(PICTURES) + 1
    for part in np.s_[2:], np.s_[2::-1]:
        [alone] = sayseg.run(PICTURES[part], refer="last", propagate=str(checkpoint("aott")), device=device)
        assert np.array_equal(alone.masks, wide.masks[part])


def test_b_and_l_differ_by_name_and_a_file_is_l(checkpoint, cli):
    pictures, labels = synthetic_clip(8, 48, 64, 1)
    save_frames("given/video/0", {0: labels[0] == 1})
    for name in "aot-b", "aot-l":
        cli("weights", "add", name, checkpoint("aotl"))
    models = "aot-b", "aot-l", str(checkpoint("aotl"))
    b, large, file = (sayseg.run(pictures, refer="given", propagate=m, cache="cache")[0].track.masks for m in models)
    assert file == large
    assert [b[n] == large[n] for n in range(8)] == [True] * 6 + [False] * 2


def test_other_weights_under_the_same_name_give_other_masks(checkpoint):
    frames, red, _ = clip(2)
    save_frames("given/video/0", {0: red[0]})
    tracks = []
    for model in "aott", "deaott":
        shutil.copyfile(checkpoint(model), "model.pth")
        tracks.append(sayseg.run(frames, refer="given", propagate="model.pth", cache="cache")[0].track.masks)
    assert tracks[0] != tracks[1]
