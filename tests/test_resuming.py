"""A propagation that was stopped goes on where it was, and gives the masks of an unbroken one."""

import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from scenes import GREEN, RED, NearestBlob, answers, detected, film, track_of, walk

import sayseg
from sayseg.stages.propagate import bidirectional

from parity import DEVICES
from samples import clip, demo_frames, save_frames
from synthetic_weights import synthetic_clip


@pytest.fixture(autouse=True)
def saving_at_every_frame(monkeypatch):
    monkeypatch.setattr(bidirectional, "_SAVE_EVERY", 0)
    monkeypatch.setattr(bidirectional, "_SAVING_SHARE", float("inf"))


def in_stages(frames, stops, **options):
    """Return the tracks, and how much of the work was done when each run began."""
    seen, begun = [], []

    def run(stop):
        def progress(now):
            if now.step == "refined":
                seen.append(now.done)
                if now.done >= stop:
                    raise KeyboardInterrupt

        seen.clear()
        return [answer.track for answer in sayseg.run(frames, cache="cache", progress=progress, **options)]

    for stop in stops:
        with pytest.raises(KeyboardInterrupt):
            run(stop)
        begun.append(seen[0])
    return run(np.inf), [*begun, seen[0]]


@pytest.mark.parametrize("seed", range(10))
def test_no_frame_is_tracked_twice_wherever_the_keyframes_and_the_stops_are(tracker, seed):
    frames, red, green = clip(14)
    draw = random.Random(seed)
    for id_, keyframe in enumerate(draw.sample(range(14), 3)):
        save_frames(f"given/video/{id_}", {keyframe: (green if id_ else red)[keyframe]})
    stops = sorted(draw.sample(range(1, 36, 4), 3))
    tracks, begun = in_stages(frames, stops, refer="given")
    assert tracks == [answer.track for answer in sayseg.run(frames, refer="given")]
    assert all(stop <= done < stop + 3 for stop, done in zip(stops, begun[1:], strict=True))
    assert not [*Path("cache").glob("progress/*/*")]


def test_several_recovering_objects_resume_exactly_after_a_stop_on_every_frame(monkeypatch):
    monkeypatch.setattr(bidirectional, "_MOST_TRACKERS", 2)
    leaver, look_alike, late = walk(20, 200, 40, 4), walk(20, 160, 60, 4), walk(20, -40, 90, 4)
    frames = film((leaver | look_alike, RED), (late, GREEN))
    objects = detected(leaver, [2]), detected(look_alike, [5, 9], id_=2), detected(late, [14, 10], [2, 6], id_=3)
    tracks, unbroken, model, reached = [track_of(20, *objects)], NearestBlob(), NearestBlob(), []
    expected = answers(frames, tracks, unbroken)[0].track
    shutil.rmtree("cache")

    def stop_on_progress(step, done, total):
        if done > max(reached, default=0):
            reached.append(done)
            interrupt()

    while 3 * 19 not in reached:
        with pytest.raises(KeyboardInterrupt):
            answers(frames, tracks, model, progress=stop_on_progress)
    assert answers(frames, tracks, model)[0].track == expected
    assert (model.steps, len(reached) > 30) == (unbroken.steps, True)
    assert not [*Path("cache").glob("progress/*/*")]


def test_damaged_progress_is_made_again(tracker):
    frames, red, _ = clip(9)
    save_frames("given/video/0", {0: red[0]})
    with pytest.raises(KeyboardInterrupt):
        sayseg.run(frames, refer="given", cache="cache", progress=lambda now: now.done == 5 and interrupt())
    [saved] = Path("cache").glob("progress/*/*")
    saved.write_bytes(saved.read_bytes().replace(b"48", b"47"))
    assert np.array_equal(sayseg.run(frames, refer="given", cache="cache")[0].masks, red)


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("model", ["aotl", "deaott"])
def test_aot_resumes_exactly(model, device, checkpoint):
    pictures, labels = synthetic_clip(12, 48, 64, 1)
    save_frames("given/video/0", {3: labels[3] == 1})
    options = {"refer": "given", "propagate": str(checkpoint(model)), "device": device}
    assert in_stages(pictures, [1, 6, 9], **options) == ([sayseg.run(pictures, **options)[0].track], [0, 1, 6, 9])


@pytest.mark.models
def test_sam2_resumes_exactly():
    save_frames("given/video/0", {2: np.pad(np.ones((100, 36), bool), ((110, 46), (30, 190)))})
    steps = 'coarse = {refer = "given"}\nrefined = {propagate = "sam2.1-tiny", input = "coarse", side = 256}'
    Path("r.toml").write_text(f"[steps]\n{steps}")
    pictures = demo_frames()[:12, 215:471, 380:636]
    unbroken = sayseg.run(pictures, recipe="r.toml")[0].track
    assert all(mask.area for mask in unbroken.masks.values())
    assert in_stages(pictures, [1, 8, 10], recipe="r.toml") == ([unbroken], [0, 1, 8, 10])
