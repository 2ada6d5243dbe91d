"""Where a tracker looks, and what happens when it loses its object."""

from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import sayseg
from sayseg.stages.mask import Mask
from sayseg.stages.propagate.aot import AotPropagate
from sayseg.stages.propagate.window import Window
from sayseg.stages.runtime import Runtime

from samples import clip, save_frames
from synthetic_weights import synthetic_clip


def tracked(frames, detections, recover):
    save_frames("given/video/0", detections)
    Path("given/video/0/scores.json").write_text('{"00000": 1}')
    steps = f'a = {{refer = "given"}}\nb = {{propagate = "sam2.1-tiny", input = "a", recover = {recover}}}'
    Path("r.toml").write_text(f"[steps]\n{steps}")
    return sayseg.run(frames, recipe="r.toml")[0].masks


def test_after_a_cut_the_object_is_taken_up_again_where_it_was_sighted(tracker):
    frames, red, _ = clip(12)
    frames[6:][red[6:]] = 30, 30, 220
    assert not tracked(frames, {0: red[0], 8: red[8]}, "false")[6:].any()
    assert np.array_equal(tracked(frames, {0: red[0], 8: red[8]}, "true")[8:], red[8:])


def test_a_look_alike_that_comes_much_later_is_left_alone_and_a_sighted_return_is_not(tracker):
    frames, red, _ = clip(120)
    for gone in np.s_[5:50], np.s_[60:100]:
        frames[gone][red[gone]], red[gone] = 40, False
    detections = {n: red[n] & (not 50 <= n < 60) for n in range(0, 120, 16)} | {55: red[20]}
    masks = tracked(frames, detections, "true")
    assert (masks[50:60].any(), np.array_equal(masks[100:], red[100:]), tracker.encoded < 70) == (False, True, True)


@settings(derandomize=True, database=None)
@given(st.integers(1, 90), st.integers(1, 90), st.data())
def test_a_window_lies_in_the_frame_and_around_the_object(height, width, data):
    pixels = np.zeros((height, width), bool)
    for _ in range(2):
        pixels[data.draw(st.integers(0, height - 1)), data.draw(st.integers(0, width - 1))] = True
    window = Window.around(mask := Mask.encode(pixels, 1))
    assert pixels[window.slices].sum() == pixels.sum()
    assert min(window.box) >= 0 and window.box[2] <= width and window.box[3] <= height
    assert Window.whole(mask.size).contains(Mask.empty(mask.size))
    assert window.contains(Mask.empty(mask.size)) == (window == Window.whole(mask.size))


def test_a_later_prompt_replaces_what_aot_remembers(checkpoint):
    pictures, labels = synthetic_clip(6, 48, 64, 1)
    runtime = Runtime("cpu")
    model = AotPropagate(propagate=checkpoint("aotl"), input="a").tracking_model(runtime)

    def masks(prompts):
        tracker = model.new_tracker()
        with runtime.computing():
            return [tracker.step(model.encode(pictures[n]), prompts.get(n)) for n in range(min(prompts), 6)][-3:]

    first, later = {0: labels[0] == 1}, {3: labels[3] == 2}
    assert masks(first | later) == masks(later) != masks(first)
    assert np.array_equal(masks(first | later)[0].decode(), later[3])
