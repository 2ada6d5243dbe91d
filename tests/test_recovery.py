"""Where a tracker looks, and what happens when it loses its object."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import DARK_RED, GREEN, RED, SIZE, NearestBlob, detected, film, followed, scenery, walk

import sayseg
from sayseg.pipeline.inputs.recipe import Changes, load_recipe
from sayseg.stages.mask import Mask
from sayseg.stages.propagate.aot import AotPropagate
from sayseg.stages.propagate.motion import parts_within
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


def test_a_lost_object_is_prompted_again_at_its_next_detection(tracker):
    frames, red, _ = clip(12)
    frames[6:][red[6:]] = 30, 30, 220
    assert not tracked(frames, {0: red[0], 8: red[8]}, "false")[6:].any()
    assert np.array_equal(tracked(frames, {0: red[0], 8: red[8]}, "true")[8:], red[8:])


def test_another_tools_empty_masks_do_not_stop_the_default_tracker(tracker):
    frames, red, _ = clip(8)
    given = {0: red[0], 4: np.zeros_like(red[4])}
    assert not tracked(frames, given, "true")[4:].any()
    [answer] = sayseg.run(frames, refer="given")
    assert np.array_equal(answer.masks, red)
    assert load_recipe("zeroshot", Changes(refer=["given"])).steps["refined"].recover == "keyframe"


@pytest.fixture(params=["forwards", "backwards"])
def follow(request):
    """Track one object. Backwards, the whole scene is reversed in time, which must give the same masks."""

    def masks(frames, instance, **options):
        if request.param == "forwards":
            return followed(frames, instance, **options)[1]
        last = len(frames) - 1
        mirrored = {last - index: mask for index, mask in instance.masks.items()}
        instance = replace(instance, masks=mirrored, seeded_at=last - instance.seeded_at)
        return followed(frames[::-1], instance, **options)[1][::-1]

    return masks


@pytest.mark.parametrize(
    ("left", "top", "step", "appears"),
    [(20, 90, 0, 0), (90, 60, 5, 22), (90, 60, 5, 28), (150, 58, 4, 0), (340, 100, -5, 0)],
    ids=["far away", "later, through the same exit", "first seen in the exit", "close behind", "entering elsewhere"],
)
def test_after_an_exit_a_look_alike_is_left_alone(follow, left, top, step, appears):
    leaver = walk(34, 190, 40, 4)
    frames = film((leaver, RED), (walk(34, left, top, step, range(appears, 34)), RED))
    assert follow(frames, detected(leaver, [0]), recover=False)[14:].any()
    assert np.array_equal(follow(frames, detected(leaver, [0])), leaver)


@pytest.mark.parametrize(("colour", "is_taken"), [(RED, True), (DARK_RED, False)])
def test_what_comes_back_through_the_exit_is_taken_if_it_has_the_colours(follow, colour, is_taken):
    leaver, comer = walk(30, 200, 40, 4), walk(30, 310, 40, -4)
    masks = follow(film((leaver, RED), (comer, colour)), detected(leaver, [0]))
    comer[comer.any((1, 2)).argmax()] = False  # one frame does not show which way it goes
    assert np.array_equal(masks, leaver | (comer & is_taken))


@pytest.mark.parametrize("top", [50, 108], ids=["in mid-frame", "along the bottom edge"])
def test_an_occlusion_is_bridged_without_detections(follow, top):
    wall = walk(40, 60, top - 70, side=90)
    walker = walk(40, 20, top, 4) & ~wall
    assert not walker[15].any()
    assert np.array_equal(follow(film((walker, RED), (wall, GREEN)), detected(walker, [0])), walker)


def test_an_object_that_vanishes_does_not_jump_across_the_frame(follow):
    distant, other = walk(60, 30, 20, frames=range(10), side=4), walk(60, 200, 90, frames=range(40, 60), side=4)
    frames = film((distant | other, RED))
    assert follow(frames, detected(distant, [0]), recover=False)[40:].any()
    assert np.array_equal(follow(frames, detected(distant, [0])), distant)


def test_a_small_object_that_moves_further_than_its_size_on_each_frame_is_kept(follow):
    ball = walk(9, 5, 50, 25, side=4)
    assert np.array_equal(follow(film((ball, RED)), detected(ball, [0])), ball)


def test_a_second_piece_of_mask_on_a_distant_object_is_dropped():
    near, far = walk(1, 20, 20)[0], walk(1, 200, 90)[0]
    assert parts_within(Mask.encode(near | far, 0.5), [(0, 0, 25, 25)]) == Mask.encode(near, 0.5)


def test_in_another_shot_only_a_detection_finds_the_object_and_its_own_shot_may_return(follow):
    actor, model = walk(18, 10, 10, 1), NearestBlob()
    frames = film((actor, RED))
    frames[6:12] = np.where(actor[6:12, ..., None], RED, scenery(0, *SIZE) // (2, 1, 1))
    assert follow(frames, detected(actor, [0]), recover=False)[6:12].any()
    assert [*np.flatnonzero(~follow(frames, detected(actor, [0]), model=model).any((1, 2)))] == [*range(6, 12)]
    assert model.steps == 11
    assert np.array_equal(follow(frames, detected(actor, [0, 8], absent=[6]))[7:12], actor[7:12])


def test_the_tracker_is_not_run_where_the_object_is_absent_and_a_return_is_found_before_its_detection(follow):
    first, second = walk(90, 200, 40, 4), walk(90, -260, 90, 4, range(75))
    frames, model = film((first | second | walk(90, 100, 10, frames=range(20, 50)), RED)), NearestBlob()
    absent = [*range(12, 64, 4), *range(76, 90, 4)]
    masks = follow(frames, detected(first | second, [0, 4, 68, 72], absent), model=model)
    assert np.array_equal(masks, first | second)
    assert (model.steps, model.prompts) == (11 + 15, 1)


@pytest.mark.parametrize(
    ("disagreeing", "colour", "prompts"), [([4, 6, 10, 12], RED, 1), ([4, 6, 8], RED, 2), ([4, 6, 8], GREEN, 1)]
)
def test_only_several_detections_in_a_row_that_look_like_the_object_overrule_the_tracker(
    follow, disagreeing, colour, prompts
):
    own, other, model = walk(14, 20, 20, 2), walk(14, 150, 90, 2), NearestBlob()
    detections = own.copy()
    detections[disagreeing] = other[disagreeing]
    masks = follow(film((own, RED), (other, colour)), detected(detections, range(0, 14, 2)), model=model)
    assert model.prompts == prompts
    assert np.array_equal(masks, own if prompts == 1 else np.concat([own[:8], other[8:]]))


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
