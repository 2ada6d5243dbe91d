"""Each object of a track is propagated apart, and the objects of one query stay distinct."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import GREEN, RED, NearestBlob, answers, detected, film, followed, square, track_of, walk

from sayseg.stages.mask import Mask
from sayseg.stages.propagate.separation import separate
from sayseg.stages.track import MAX_OBJECTS, Instance

UPPER, LOWER = walk(8, 20, 20, 3), walk(8, 200, 80, -3)
FRAMES = film((UPPER, RED), (LOWER, GREEN))
CAT, DOG = detected(UPPER, [1, 4], id_=3, label="cat"), detected(LOWER, [6, 2], id_=7, label="dog")


def outline(track):
    return [(each.id, each.label, each.keyframe) for each in track.objects]


@pytest.mark.parametrize("recover", [False, True])
def test_ids_labels_keyframes_and_the_probability_pass_through(recover):
    tracks = [track_of(8, CAT, DOG, probability=0.7), track_of(8, probability=0.9), track_of(8, probability=0.2)]
    both, *absent = (answer.track for answer in answers(FRAMES, tracks, recover=recover))
    assert (outline(both), both.probability) == ([(3, "cat", 1), (7, "dog", 6)], 0.7)
    assert np.array_equal([both.pixels(n) for n in range(8)], UPPER | LOWER)
    assert np.array_equal([both.objects[1].masks[n].decode() for n in range(8)], LOWER)
    assert [(track.found, len(track.masks), track.probability) for track in absent] == [
        (False, 8, 0.9),
        (False, 8, 0.2),
    ]


def test_an_object_is_tracked_once_however_many_queries_and_runs_hold_it():
    model, renamed = NearestBlob(), replace(DOG, id=1, label="animal")
    answers(FRAMES, [track_of(8, CAT, DOG), track_of(8, CAT, probability=0.5)], model)
    assert model.steps == 2 * 7
    later = answers(FRAMES, [track_of(8, renamed), track_of(8, DOG), track_of(8, CAT, probability=0.6)], model)
    assert model.steps == 2 * 7
    assert [outline(answer.track) for answer in later] == [[(1, "animal", 6)], [(7, "dog", 6)], [(3, "cat", 1)]]
    assert later[2].track.probability == 0.6


def test_a_chosen_keyframe_serves_the_objects_that_are_on_it():
    tracks, chooser = [track_of(8, CAT, DOG)], track_of(8, detected(UPPER, [2]))
    assert outline(answers(FRAMES, tracks, keyframe=4)[0].track) == [(3, "cat", 4), (7, "dog", 6)]
    assert outline(answers(FRAMES, tracks, borrow=chooser)[0].track) == [(3, "cat", 1), (7, "dog", 2)]
    assert "nothing on its keyframe" in answers(FRAMES, tracks, keyframe=5)[0].error


def test_the_limit_is_tracked_with_few_trackers_at_a_time_and_one_more_fails_only_its_query():
    squares = [square(4 + 14 * (n % 16), 4 + 14 * (n // 16), 6) for n in range(MAX_OBJECTS + 1)]
    crowd = [detected([each], [0], id_=n) for n, each in enumerate(squares, 1)]
    frames, model = film((np.stack([np.any(squares, axis=0)] * 2), RED)), NearestBlob()
    too_many, most = answers(frames, [track_of(2, *crowd), track_of(2, *crowd[:-1])], model)
    assert "101 objects, over the limit of 100" in too_many.error
    assert (len(most.track.objects), model.steps, model.most_alive) == (100, 100, 16)


def test_objects_that_come_one_after_another_never_hold_state_together():
    visits = [walk(40, 20 * n, 50, frames=range(5 * n + 1, 5 * n + 4)) for n in range(8)]
    objects = [detected(each, [5 * n + 2], [5 * n, 5 * n + 4], id_=n + 1) for n, each in enumerate(visits)]
    model = NearestBlob()
    masks = followed(film((np.any(visits, axis=0), RED)), *objects, model=model)
    assert np.array_equal([*masks.values()], visits)
    assert (model.steps, model.most_alive) == (8 * 2, 1)


def test_one_thing_that_the_referrer_took_for_two_gets_one_id():
    masks = followed(FRAMES, detected(UPPER, [1], id_=1), detected(LOWER, [1], id_=2), detected(UPPER, [6], id_=3))
    assert [*masks] == [1, 2]
    assert np.array_equal(masks[1], UPPER)


def separated(*tracked, detections=None):
    """Each object is given as its masks and its keyframe. Return the masks by id."""
    objects = [
        Instance(id_, "square", {n: Mask.encode(pixels, 0.5) for n, pixels in enumerate(masks)}, keyframe)
        for id_, (masks, keyframe) in enumerate(tracked, 1)
    ]
    objects = separate(objects, {each.id: {} for each in objects} | (detections or {}))
    return {each.id: np.stack([mask.decode() for mask in each.masks.values()]) for each in objects}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("keyframe", [0, 7])
def test_a_tracker_that_slid_onto_the_other_object_yields_however_long_it_stays(order, keyframe):
    slid = np.concat([UPPER[:2], LOWER[2:]])
    intruder, owner = [*separated(*[(slid, 0), (LOWER, keyframe)][::order]).values()][::order]
    assert np.array_equal(owner, LOWER)
    assert np.array_equal(intruder, slid & ~LOWER)


@pytest.mark.parametrize("owner", [1, 2])
def test_detections_settle_a_claim_that_the_masks_leave_open(owner):
    shared = walk(8, 100, 50)
    first, second = (np.concat([masks[:3], shared[3:]]) for masks in (UPPER, LOWER))
    masks = separated((first, 0), (second, 0), detections={owner: {5: Mask.encode(shared[5], 1)}})
    assert [id_ for id_ in masks if masks[id_][3:].any()] == [owner]


def test_a_mask_that_spread_over_its_neighbour_gives_those_pixels_back():
    spread = np.concat([UPPER[:3], (UPPER | LOWER)[3:]])
    assert np.array_equal([*separated((spread, 0), (LOWER, 0)).values()], [UPPER, LOWER])


def test_a_merged_object_has_the_frames_of_both():
    early, late = (walk(8, 20, 20, 3, frames) for frames in (range(6), range(3, 8)))
    assert np.array_equal([*separated((early, 0), (late, 7)).values()], [UPPER])


@pytest.mark.parametrize("seed", range(20))
def test_no_pixel_is_in_two_objects_and_none_is_made_up(seed):
    draw = np.random.default_rng(seed)
    tracked = [(walk(6, *draw.integers(40, 48, 2), draw.integers(-2, 3)), int(draw.integers(6))) for _ in range(4)]
    masks = separated(*tracked)
    counts = np.sum([*masks.values()], axis=0)
    assert counts.max() == 1
    assert counts.any((1, 2)).all()
    assert not (counts.astype(bool) & ~np.any([each for each, _ in tracked], axis=0)).any()
