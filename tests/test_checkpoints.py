"""Reading checkpoint files, sound and unsound."""

import os
import re
from pathlib import Path

import pytest
import torch

import sayseg
from sayseg.stages.networks import architecture, load_aot
from sayseg.weights.released import RELEASED

from parity import MANIFESTS, hollow_state, save_checkpoint
from samples import clip, save_frames


def catalogue_name(model):
    name = model.replace("_p4w7", "").replace("_", "-")
    if sized := re.fullmatch(r"(r50|swinb)-(\w+)l", name):
        return f"{sized[2]}-{'resnet50' if sized[1] == 'r50' else 'swin-b'}"
    return name if "referformer" in name else f"{name[:-1]}-{name[-1]}"


@pytest.mark.parametrize("model", MANIFESTS)
def test_every_manifest_fits_the_architecture_of_its_name(model):
    file = save_checkpoint("model.pth", hollow_state(model))
    assert architecture(file) == RELEASED[catalogue_name(model)].architecture


def test_the_winners_swin_l_aot_fits():
    def widened(key, shape):
        if key.endswith("bias_table"):
            return [23 * 23, shape[1] * 3 // 2]
        if key.startswith("encoder."):
            return [side * 3 // 2 if side >= 128 else side for side in shape]
        wider_input = key.startswith(("encoder_projector", "decoder.adapter")) and len(shape) == 4
        return [shape[0], shape[1] * 3 // 2, 1, 1] if wider_input else shape

    state = {key: torch.ones(()).expand(widened(key, t.shape)) for key, t in hollow_state("swinb_aotl").items()}
    assert architecture(save_checkpoint("model.pth", state)) == RELEASED["aot-swin-l"].architecture


@pytest.mark.parametrize(
    "wrap",
    [lambda s: s, lambda s: {"model": s}, lambda s: {"state_dict": {f"module.{k}": v for k, v in s.items()}}],
)
def test_the_ways_that_aot_is_saved(wrap):
    torch.save(wrap(hollow_state("aott")), "model.pth")
    assert architecture(Path("model.pth")) == "AOT mobilenet x1"


def test_the_format_before_pytorch_1_6_is_refused_with_a_conversion_that_works():
    torch.save(hollow_state("aott"), "old.pth", _use_new_zipfile_serialization=False)
    with pytest.raises(sayseg.UsageError, match=r"before 1\.6.*convert it"):
        architecture(Path("old.pth"))
    torch.save(torch.load("old.pth", "cpu", weights_only=False), "new.pth")
    assert architecture(Path("new.pth")) == "AOT mobilenet x1"


class Intruder:
    def __reduce__(self):
        return os.mkdir, ("intruded",)


def without(key):
    return {k: v for k, v in hollow_state("aott").items() if k != key}


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda f: f.write_text("<!DOCTYPE html><title>Google Drive - Quota exceeded</title>"), "is a web page"),
        (lambda f: f.write_bytes(b""), "is empty"),
        (lambda f: f.write_text("version https://git-lfs.github.com/spec/v1"), "not a PyTorch checkpoint"),
        (lambda f: f.write_bytes(save_checkpoint(f, hollow_state("aott")).read_bytes()[:-900]), "truncated"),
        (lambda f: torch.save({"state_dict": hollow_state("aott"), "hook": Intruder()}, f), "would run code"),
        (lambda f: torch.save([1, 2], f), "holds no model"),
        (lambda f: torch.save(torch.nn.Linear(2, 2).state_dict(), f), "neither ReferFormer nor AOT"),
        (lambda f: torch.save(without("decoder.conv_out.bias"), f), "lacks 1 of"),
        (lambda f: torch.save(without("encoder_projector.weight"), f), "lacks"),
        (lambda f: torch.save(hollow_state("aott") | {"extra.weight": torch.ones(1)}, f), "no place, such as extra"),
        (lambda f: torch.save(hollow_state("aott") | {"decoder.conv_out.bias": torch.ones(3)}, f), r"should be \(11"),
        (lambda f: save_checkpoint(f, hollow_state("referformer_resnet50")), "give it to --refer"),
    ],
)
def test_an_unsound_file_is_refused_before_any_work(make, cause, cli):
    make(Path("model.pth"))
    outcome = cli("run", save_frames("clip", clip()[0]), "--text", "it", "--propagate", "model.pth", "--out", "out")
    assert outcome.code == 2
    assert re.search(rf"model\.pth.*{cause}", outcome.stderr)
    assert not Path("intruded").exists()
    assert not Path("out/cache/proposals").exists()


def test_weights_that_diverged_are_refused():
    state = hollow_state("aott") | {"decoder.conv_out.bias": torch.full((11,), torch.nan)}
    with pytest.raises(sayseg.UsageError, match="not finite"):
        load_aot(save_checkpoint("model.pth", state), 0, "cpu")


def test_a_referformer_without_box_refinement_is_refused():
    state = hollow_state("referformer_resnet50")
    state["bbox_embed.1.layers.0.weight"] = state["bbox_embed.0.layers.0.weight"]
    with pytest.raises(sayseg.UsageError, match="with_box_refine"):
        architecture(save_checkpoint("model.pth", state))
