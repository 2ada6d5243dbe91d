"""A cache key holds a step's version, so one version must always compute the same.

After raising a version, run ``pytest tests/test_step_versions.py --record-steps``. That never replaces a record.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import scenes

import sayseg
from sayseg.pipeline.cache import DiskCache
from sayseg.stages import colours, cuts, fuse, mask_pictures
from sayseg.stages.listen import listener, voice, wav2vec2, whisper
from sayseg.stages.listen.recording import Recording
from sayseg.stages.propagate import aot, appearance, motion, reappearance, recovery, sam2, separation, window
from sayseg.stages.refer import masks as given
from sayseg.stages.refer import wording
from sayseg.stages.refer.constants import digest_of_constants
from sayseg.stages.refer.referformer import roberta
from sayseg.stages.refer.referformer import step as referformer
from sayseg.stages.refer.zeroshot import instances, kinds, referrer
from sayseg.stages.refer.zeroshot import step as zeroshot
from sayseg.stages.refer.zeroshot.associate import affinity, camera, candidates, crossings, linking, sampling, tracklet
from sayseg.stages.refer.zeroshot.associate import appearance as stripes
from sayseg.stages.refer.zeroshot.propose import crops, detection, detr, outlines, proposer, salient
from sayseg.stages.refer.zeroshot.select import choice, geometry, looks, ranking, selector, weights
from sayseg.stages.refer.zeroshot.select import motion as events
from sayseg.stages.runtime import Runtime

from samples import DEMO, clip, demo_frames, save_frames
from synthetic_weights import synthetic_clip

RECORDS = Path(__file__).parent / "data" / "step_outputs.json"
PICTURES, LABELS = synthetic_clip(7, 48, 64, 1)


@pytest.fixture
def unchanged(request):
    def check(step, version, numbers, modules=()):
        """The constants of ``modules`` are in no key, so they too may change only with the version."""
        records, now = json.loads(RECORDS.read_text()), {"constants": digest_of_constants(*modules), "numbers": numbers}
        if records.get(step, {}).get("version") != str(version):
            assert request.config.getoption("--record-steps"), f"{step} has a new version: record it"
            records[step] = {"version": str(version), **now}
            RECORDS.write_text(json.dumps(records, sort_keys=True).replace("}, ", "},\n ") + "\n")
        assert now["constants"] == records[step]["constants"], f"raise {step}'s version"
        # Processors round differently.
        assert numbers == pytest.approx(records[step]["numbers"], rel=0.02, abs=0.02), f"raise {step}'s version"

    return check


def outline(answers):
    """Each examined frame's index, confidence, area and centre."""
    numbers = []
    for answer in answers:
        for index, mask in sorted(answer.track.masks.items()):
            centre = np.argwhere(mask.decode()).mean(0) if mask.area else (0, 0)
            numbers += [index, mask.confidence, mask.area, *centre]
    return [round(float(number), 3) for number in numbers]


def test_given_masks(unchanged):
    ramp = np.tile(np.arange(0, 256, 4, np.uint8), (48, 1))
    save_frames(
        "given/video/0", {0: ramp, 2: np.dstack([*PICTURES[2].transpose(2, 0, 1), ramp]), 4: LABELS[4].astype(np.uint8)}
    )
    answers = sayseg.run(PICTURES, refer="given", propagate="none")
    unchanged("given", given.GivenMasks.version, outline(answers), [mask_pictures])


def test_the_vote(unchanged):
    for voter in range(4):
        save_frames(f"{voter}/video/0", clip(7 + voter)[1][voter:][: 7 - voter])
    answers = [sayseg.run(PICTURES, refer=[*"0123"], propagate="none", thr_s=t)[0] for t in ("half", "majority", 0.3)]
    unchanged("vote", fuse.Vote.version, outline(answers))


def test_referformer(unchanged, checkpoint, monkeypatch):
    monkeypatch.setattr(roberta, "tokenize", lambda words: [0, *words.encode(), 2])
    Path("r.toml").write_text(f'[steps.a]\nrefer = "{checkpoint("referformer_resnet50").as_posix()}"\nshort_side = 48')
    answers = sayseg.run(PICTURES[:3], "a ball", recipe="r.toml")
    unchanged("referformer", referformer.ReferFormerRefer.version, outline(answers))


def test_aot(unchanged, checkpoint):
    save_frames("given/video/0", {1: LABELS[1] == 1})
    answers = sayseg.run(PICTURES, refer="given", propagate=str(checkpoint("aott")), until="refined")
    unchanged("aot", aot.AotPropagate.version, outline(answers))


def test_recovery_and_separation(unchanged):
    leaver, follower = scenes.walk(12, 200, 40, 6), scenes.walk(12, 180, 46, 5)
    frames = scenes.film((leaver | follower, scenes.RED))
    objects = scenes.detected(leaver, [1]), scenes.detected(follower, [2, 6], absent=[0], id_=2)
    recovered = scenes.answers(frames, [scenes.track_of(12, each) for each in objects])
    unchanged(
        "recovery", recovery.VERSION, outline(recovered), [recovery, reappearance, motion, appearance, colours, cuts]
    )
    separated = scenes.answers(frames, [scenes.track_of(12, *objects)], recover=False)[0].track.objects
    areas = [each.masks[index].area for each in separated for index in range(12)]
    unchanged("separation", separation.VERSION, areas, [separation])


@pytest.mark.models
def test_the_zero_shot_referrer_and_sam2(unchanged):
    Path("r.toml").write_text(
        '[steps]\na = {refer = "zeroshot", at_least = 1}\nb = {propagate = "sam2.1-tiny", input = "a", recover = true}'
    )
    said = ["the woman with blonde hair", "the person on the right", "the two men", "the tripod", "the elephant"]
    found = sayseg.run(demo_frames()[:9:3], said, recipe="r.toml", until="a", cache="cache")
    associating = [affinity, candidates, crossings, detection, linking, sampling, stripes, tracklet]
    selecting = [choice, events, geometry, instances, kinds, looks, ranking, referrer, selector, weights, wording]
    unchanged("zeroshot", zeroshot.ZeroShot.version, outline(found), associating + selecting)
    unchanged("proposals", proposer.VERSION, [], [crops, detr, outlines, salient])
    unchanged("camera", camera._VERSION, [], [camera, cuts])
    save_frames("given/video/0", {1: np.pad(np.ones((110, 40), bool), ((440, 26), (275, 453)))})
    tracked = sayseg.run(demo_frames()[:9:3], refer="given", until="refined")
    unchanged("sam2", sam2.Sam2Propagate.version, outline(tracked), [window])


@pytest.mark.models
def test_listening(unchanged):
    heard = listener.recognise(
        "whisper-tiny.en", Recording(DEMO / "query.wav"), DiskCache(Path("cache")), Runtime("cpu")
    )
    numbers = [round(number, 3) for words, odds in [*heard.hypotheses.items()][:2] for number in (len(words), odds)]
    unchanged("listening", listener._VERSION, numbers, [voice, wav2vec2, whisper])
