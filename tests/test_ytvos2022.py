"""The 2022 winner's ensemble."""

import json
from pathlib import Path

import numpy as np
import pytest

import sayseg
from sayseg.pipeline.inputs.recipe import SHIPPED
from sayseg.stages.mask import Mask
from sayseg.stages.propagate.aot import AotPropagate
from sayseg.stages.refer.referformer import roberta
from sayseg.stages.runtime import Runtime
from sayseg.weights.released import RELEASED

from samples import clip, save_dataset, save_frames

REFERRERS = {
    "tuned": "referformer-video-swin-b-2022",
    "video-swin": "referformer-video-swin-b-2022-base",
    "swin": "referformer-swin-l-2022-base",
}
NAMES = [f"{5 * n:05d}" for n in range(6)]


def votes(answers, steps):
    return sum(np.stack([a.steps[step].pixels(n) for n in range(6)]).astype(int) for a in answers for step in steps)


def assert_the_papers_votes(answers):
    pair, lone = answers[:2], answers[2:]
    finalists = [f"{name}-aot" for name in (*REFERRERS, "fused")]
    for step, voters, counts in ("fused", REFERRERS, [(3, 6), (2, 3)]), ("final", finalists, [(4, 8), (3, 4)]):
        for group, (needed, of) in zip((pair, lone), counts, strict=True):
            for answer in group:
                assert answer.steps[step].notes == {"needed": needed, "voters": of}
                assert np.array_equal(votes([answer], [step]), votes(group, voters) >= needed)


def test_it_runs_end_to_end_on_synthetic_checkpoints(checkpoint, cli, monkeypatch):
    """Small networks stand under the four names, and see the frames at their own size."""
    monkeypatch.setattr(roberta, "tokenize", lambda sentence: [0, *sentence.encode(), 2])
    Path("store").mkdir()
    models = "referformer_video_swin_t_p4w7", "referformer_resnet50", "referformer_swin_t_p4w7", "aott"
    for name, model in zip([*REFERRERS.values(), "aot-swin-l"], models, strict=True):
        Path("store", f"{RELEASED[name].name}.pth").symlink_to(checkpoint(model))
    Path("small.toml").write_text(cli("recipe", "ytvos2022").stdout.replace("\nrefer =", "\nshort_side = 48\nrefer ="))
    save_dataset("set", videos=["a"])
    assert_the_papers_votes(sayseg.run("set", recipe="small.toml", out="out"))
    assert json.loads(Path("out/results.json").read_text())["videos"]["a"]["grouping"] == "pairs"
    assert sayseg.submit("out", "set", "s.zip") == 18
    sayseg.unload()


class Still:
    def encode(self, picture):
        return None

    def new_tracker(self):
        return Still()

    def step(self, frame, prompt=None):
        if prompt is not None:
            self.mask = Mask.encode(prompt, 0.5)
        return self.mask

    def save(self):
        return None


@pytest.fixture
def random_models(monkeypatch):
    """The recipe with random masks for referrers, each surest of another frame, and a tracker that holds still."""
    monkeypatch.setattr(AotPropagate, "tracking_model", lambda *_: Still())
    monkeypatch.setattr(AotPropagate, "identity", lambda *_: "still")
    monkeypatch.setattr(AotPropagate, "check", lambda _: None)
    save_dataset("set", videos=["a"])
    recipe, random, (_, red, green) = SHIPPED["ytvos2022"].read_text(), np.random.default_rng(0), clip()
    for number, (step, model) in enumerate(REFERRERS.items()):
        recipe = recipe.replace(f'"{model}"', f'"{step}"')
        for id_, truth in enumerate([red, red, green]):
            masks = truth ^ (random.random(red.shape) < 0.1)
            folder = save_frames(f"{step}/a/{id_}", {5 * n: mask for n, mask in enumerate(masks)})
            (folder / "scores.json").write_text(json.dumps({NAMES[1 + id_ + number]: 0.9}))
    Path("mine.toml").write_text(recipe)
    return sayseg.run("set", recipe="mine.toml", out="out")


def test_each_vote_and_the_borrowed_keyframe(random_models):
    assert_the_papers_votes(random_models)
    for id_, answer in enumerate(random_models):
        assert [answer.steps[f"{name}-aot"].keyframe for name in (*REFERRERS, "fused")] == [
            1 + id_,
            2 + id_,
            3 + id_,
            1 + id_,
        ]
        assert np.array_equal(answer.steps["fused-aot"].pixels(0), answer.steps["fused"].pixels(1 + id_))


def test_steps_and_thresholds_are_scored_from_the_cache_with_no_model(random_models, cli, monkeypatch):
    monkeypatch.setattr(Runtime, "resolve", None)
    steps = json.loads(cli("score", "out", "--truth", "set", "--steps", "--json").stdout)
    assert [*steps] == [*random_models[0].steps]
    assert steps["final"]["J&F"] == sayseg.score("out", "set").jf
    assert steps["fused"]["J"] > 2 * steps["tuned"]["J"]
    sweep = json.loads(cli("score", "out", "--truth", "set", "--sweep", "--step", "fused", "--json").stdout)
    assert [*sweep] == [*(f"thr = {n}" for n in range(1, 7)), *(f"thr_s = {n}" for n in range(1, 4))]
    assert sweep["thr = 3"] == sweep["thr_s = 2"] == steps["fused"] != sweep["thr = 1"]
    assert len(cli("score", "out", "--truth", "set", "--steps").stdout.splitlines()) == 2 + len(steps)
