"""Training ReferFormer and AOT, from the command line to a checkpoint that runs."""

import json
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image

import sayseg
from sayseg.pipeline.cache import DiskCache
from sayseg.pipeline.inputs.datasets.find import open_dataset
from sayseg.pipeline.training import backbones, trainer
from sayseg.pipeline.training.aot import AotTask
from sayseg.pipeline.training.clips import Clip
from sayseg.pipeline.training.expressions import collate, mirrored, of_pictures, of_videos
from sayseg.pipeline.training.referformer import ReferFormerTask
from sayseg.third_party.aot.loss import frame_losses
from sayseg.third_party.backbones.registry import build_backbone

from samples import clip, on_two_processes, save, save_dataset

FRAMES, RED, GREEN = clip()
SMALL = (
    "--data",
    "set",
    "--split",
    "valid",
    "--small",
    "--backbone",
    "tiny",
    "--batch",
    4,
    "--per-pass",
    2,
    "--frames",
    3,
)
COMMANDS = {
    "referformer": ("train", "referformer", *SMALL, "--short-side", 32, "--epochs", 2, "--rate", 1e-4),
    "aot": ("train", "aot", *SMALL, "--short-side", 48, "--crop", 33, "--steps", 4, "--layers", 1),
}
BOTH = [pytest.param("referformer", ReferFormerTask, marks=pytest.mark.models), ("aot", AotTask)]  # its tokenizer

pytestmark = pytest.mark.usefixtures("fresh_accelerate")


@pytest.fixture(autouse=True)
def data(in_scratch_folder):
    save_dataset("set")


def weights(file):
    return torch.load(file, weights_only=True)["model"]


def distance(first, second):
    return float(sum((first[key] - second[key]).abs().sum() for key in first))


@pytest.mark.parametrize(("network", "task"), BOTH)
def test_stopped_and_resumed_with_workers_or_on_two_processes_it_ends_the_same(cli, monkeypatch, network, task):
    assert cli(*COMMANDS[network], "--out", "whole").code == 0
    losses, calls = task.losses, iter(range(5))
    with monkeypatch.context() as patch:
        patch.setattr(task, "losses", lambda *args: next(calls) + 1 and losses(*args))
        with pytest.raises(StopIteration):
            cli(*COMMANDS[network], "--out", "broken")
    assert not Path("broken").exists() and Path("broken.training/state.pt").exists()
    cli(*COMMANDS[network], "--out", "broken")
    assert distance(weights("broken"), weights("whole")) == 0
    cli(*COMMANDS[network], "--out", "loaded", "--workers", 2)
    assert distance(weights("loaded"), weights("whole")) == 0
    on_two_processes("-m", "sayseg", *COMMANDS[network], "--out", "two")
    cli(*COMMANDS[network], "--out", "still", "--rate", 1e-9)
    assert distance(weights("two"), weights("whole")) < 0.01 * distance(weights("still"), weights("whole"))


@pytest.mark.parametrize("workers", [0, 1])
def test_a_damaged_annotation_is_named_without_a_traceback(cli, workers):
    for file in Path("set/valid/Annotations").rglob("*.png"):
        file.write_text("not a picture")
    outcome = cli(*COMMANDS["aot"], "--out", "aot", "--workers", workers)
    assert outcome.code and ".png" in outcome.stderr and "Traceback" not in outcome.stderr


def test_the_moving_average_starts_short_and_settles_at_its_span():
    network = torch.nn.Linear(1, 1, bias=False)
    average, means = trainer._moving_average(network, span=2), []
    for weight in [0, 11, *[9] * 18, 1]:
        torch.nn.init.constant_(network.weight, weight)
        average.update_parameters(network)
        means.append(average.module.weight.item())
    assert [means[0], means[1], means[-1]] == pytest.approx([0, 9, 5])


@pytest.mark.models
def test_what_they_save_runs_and_can_be_trained_on(cli):
    cli(*COMMANDS["referformer"], "--out", "refer")
    cli(*COMMANDS["aot"], "--deaot", "--layers", 2, "--out", "follow")
    assert cli(*COMMANDS["aot"], "--start", "follow", "--out", "follow2").code == 0
    assert cli("train", "referformer", "--data", "set", "--start", "refer", "--epochs", 1, "--out", "tuned").code == 0
    moved = {key: float((weights("tuned")[key] - before).abs().max()) for key, before in weights("refer").items()}
    steps = [
        moved[key] for key in ("fusion.out.weight", "backbone.stages.1.0.weight", "text_encoder.pooler.dense.weight")
    ]
    assert steps == pytest.approx([5e-6, 1e-6, 1e-6], rel=0.1)  # Adam's first step is its rate
    answers = sayseg.run("set", refer="tuned", propagate="follow2", only="a")
    assert [len(answer.steps["coarse"].masks) for answer in answers] == [6] * 3
    assert "cannot refer" in cli("train", "referformer", "--data", "set", "--start", "follow", "--out", "x").stderr


def test_aot_learns_to_follow(cli):
    settings = "--objects 1 --deaot --steps 200 --rate 2e-3 --crop 49 --per-pass 4 --frames 2"
    cli(*COMMANDS["aot"], "--out", "aot", *settings.split())
    save("given/video/0/0.png", RED[0])
    [answer] = sayseg.run(FRAMES, refer="given", propagate="aot")
    assert (answer.masks & RED)[1:].sum() / (answer.masks | RED)[1:].sum() > 0.2  # the square is 3% of the frame


def test_the_published_schedules():
    winner = trainer.Schedule(5e-6, milestones=(3, 5))
    assert [winner.rate_at(epoch, epoch / 6, 1) for epoch in range(6)] == pytest.approx(
        [5e-6] * 3 + [5e-7] * 2 + [5e-8]
    )
    aot = trainer.Schedule(2e-4, warm_up=0.05, power=0.9, floor=1e-5)
    assert [aot.rate_at(0, progress, 1) for progress in (0, 0.05, 1)] == pytest.approx([1e-5, 2e-4, 1e-5])


def test_a_flip_swaps_left_and_right():
    assert mirrored("the leftmost bright copyright on the right") == "the rightmost bright copyright on the left"


@pytest.mark.parametrize("seed", range(5))
def test_masks_and_boxes_follow_the_pictures_through_every_change(seed):
    torch.manual_seed(seed)
    drawn = of_videos(open_dataset("set"), ["a"], DiskCache(Path("cache")))[2].sample_clip(8, "cpu")
    changed = drawn.scaled(2.5).flipped().cropped(130, 150).affine_jittered().colour_jittered()
    green = changed.pictures[:, 1] > changed.pictures[:, 0] + 50
    assert (green & changed.labels.bool()).sum() > 0.75 * (green | changed.labels.bool()).sum()
    pixels, valid, [truth, _] = collate(
        [Clip.of(FRAMES[:1], RED[:1], "cpu"), Clip.of(FRAMES[:1, :9], RED[:1, :9], "cpu")]
    )
    assert (pixels.shape, valid.sum((1, 2)).tolist()) == ((2, 1, 64, 64, 3), [48 * 64, 9 * 64])
    assert truth.boxes[0].tolist() == pytest.approx([4.5 / 64, 8.5 / 48, 9 / 64, 9 / 48])


def test_a_refcoco_picture_becomes_a_clip():
    Path("coco/refcoco").mkdir(parents=True)
    Path("coco/train2014").mkdir()
    Image.fromarray(FRAMES[0]).save("coco/train2014/a.jpg")
    listed = {"images": [{"id": 3, "file_name": "a.jpg", "caption": "green"}]}
    listed["annotations"] = [{"image_id": 3, "segmentation": [[40, 20, 52, 20, 52, 28, 40, 28]]}]
    (file := Path("coco/refcoco/instances_refcoco_train.json")).write_text(json.dumps(listed))
    torch.manual_seed(0)
    drawn = of_pictures(file)[0].sample_clip(3, "cpu")
    assert drawn.pictures[:, 1][drawn.labels.bool()].median() > 180
    assert not torch.equal(drawn.labels[0], drawn.labels[1])


def test_aots_loss_counts_the_hardest_pixels_and_no_void():
    labels = torch.tensor([[[0, 1, 1, 255]]])
    logits = 30 * torch.tensor([[[[1.0, 0, 0, 0]], [[0, 1, 0, 1]]]])  # the third pixel is a toss-up
    jaccard = ((1 - 1 / 1.5) + (1 - 1.5 / 2)) / 2
    assert [float(frame_losses(logits, labels, share)) for share in (1, 0.25)] == pytest.approx(
        [(np.log(2) / 4 + jaccard) / 2, (np.log(2) + jaccard) / 2], abs=1e-5
    )


@pytest.mark.parametrize("name", ["resnet18", "mobilenet", "swin-t", "video-swin-t"])
def test_a_backbone_with_timms_weights_computes_timms_features(name):
    torch.manual_seed(0)
    source, ours = timm.create_model(backbones.PRETRAINED[name]).eval(), build_backbone(name, 4).eval()
    for key, tensor in source.state_dict().items():
        if "running" in key or "bn" in key:
            tensor.copy_(torch.rand(tensor.shape) + 0.5)
    backbones.load_timm_state(ours, source.state_dict())
    pictures = torch.randn(1, 3, 224, 224)
    with torch.no_grad():
        expected = source.forward_intermediates(pictures, intermediates_only=True)[-2]
        found = ours(pictures.permute(0, 2, 3, 1)[None])[2].permute(0, 3, 1, 2)
    if name == "swin-t":
        expected = torch.nn.functional.layer_norm(expected.transpose(1, 3), (384,)).transpose(1, 3)
    torch.testing.assert_close(found, expected, atol=1e-3 * float(expected.std()), rtol=0)
