import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sayseg.stages.fuse import fuse, votes_needed
from sayseg.stages.mask import Mask
from sayseg.stages.track import Instance, Track

from samples import clip, track_of

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def track(*frames):
    masks = {n: Mask.encode(np.array(rows, bool), 0.5) for n, rows in enumerate(frames) if rows is not None}
    return Track(next(iter(masks.values())).size, len(frames), masks)


@pytest.mark.parametrize(
    ("threshold", "present", "voters", "needed"),
    [
        ("half", 6, 6, 3),  # these three are the 2022 winner's
        ("half", 8, 8, 4),
        ("majority", 4, 4, 3),
        ("half", 3, 3, 2),
        (0.28, 25, 25, 7),
        (1.0, 3, 3, 3),
        (1, 3, 3, 1),
        (4, 4, 8, 2),
    ],
)
def test_thresholds(threshold, present, voters, needed):
    assert votes_needed(threshold, present, voters) == needed


@seeded
@given(arrays(bool, st.tuples(st.integers(2, 6), st.integers(1, 7), st.integers(1, 7))), st.data())
def test_a_pixel_is_kept_when_it_has_enough_votes(voters, data):
    needed = data.draw(st.integers(1, len(voters)))
    fused = fuse([track(pixels) for pixels in voters], needed)
    outcome = voters.sum(0) >= needed
    assert np.array_equal(fused.pixels(0), outcome)
    agreement = (voters & outcome).sum() / (voters | outcome).sum() if voters.any() else 1
    assert fused.masks[0].confidence == pytest.approx(agreement, abs=1e-6)


def test_an_unexamined_frame_abstains_and_an_empty_one_votes_against():
    fused = fuse([track([[1]], [[1]], None), track(None, [[0]], None)], "majority")
    assert {index: mask.area for index, mask in fused.masks.items()} == {0: 1, 1: 0}


@seeded
@given(st.lists(st.none() | st.tuples(arrays(bool, (3, 5)), st.sampled_from([0.1, 0.5, 1])), min_size=1, max_size=5))
def test_a_track_survives_json_and_knows_its_keyframe(frames):
    original = Track((3, 5), len(frames), {n: Mask.encode(*frame) for n, frame in enumerate(frames) if frame})
    restored = Track.from_json(original.to_json())
    assert restored == original
    assert all(np.array_equal(restored.pixels(n), frame[0]) for n, frame in enumerate(frames) if frame)
    ranks = {n: (frame[1], frame[0].sum()) for n, frame in enumerate(frames) if frame and frame[0].any()}
    assert restored.keyframe == max(ranks, key=ranks.get, default=None)


some_masks = st.dictionaries(
    st.integers(0, 5),
    st.builds(Mask.encode, st.just(np.zeros((3, 5), bool)) | arrays(bool, (3, 5)), st.sampled_from([0, 0.5])),
)


@st.composite
def tracks_with_objects(draw):
    objects = [Instance(id_, f"kind {id_}", draw(some_masks)) for id_ in range(1, draw(st.integers(1, 4)))]
    examined = draw(st.just(range(6)) | st.sets(st.integers(0, 5)))
    return Track.of_objects((3, 5), 6, objects, examined, probability=draw(st.none() | st.floats(0, 1)))


@seeded
@given(tracks_with_objects())
def test_objects_survive_json_and_a_lone_vote(original):
    assert Track.from_json(json.loads(json.dumps(original.to_json()))) == original
    assert replace(fuse([original], "majority"), notes={}) == original


def test_a_lone_object_and_an_absence_take_no_room_for_each_frame():
    _, red, green = clip(200)
    [lone] = track_of({1: ("ball", red)}).to_json()["objects"]
    assert lone["spans"] == [{"frames": [0, 199]}]
    green[3:] = False
    stored = track_of({1: ("ball", red), 2: ("box", green)}).to_json()
    assert [len(each["spans"]) for each in stored["objects"]] == [4, 4]
    assert len({id(mask) for mask in Track.from_json(stored).objects[1].masks.values()}) == 4


@seeded
@given(st.lists(tracks_with_objects(), min_size=2, max_size=4), st.sampled_from([1, "half", "majority"]))
def test_objects_change_no_voted_pixel_and_cover_them_all(voters, threshold):
    fused = fuse(voters, threshold)
    assert fused.masks == fuse([replace(voter, instances=()) for voter in voters], threshold).masks
    for index, mask in fused.masks.items():
        assert Mask.union(fused.size, [each.masks[index] for each in fused.objects]).counts == mask.counts
    assert fused.probability is None or 0 <= fused.probability <= 1


def test_voted_pixels_go_to_the_nearest_object_of_the_closest_voter():
    _, red, green = clip()
    wider, gap = green | np.roll(green, 1, axis=2), (np.arange(6) != 3)[:, None, None]
    closest = track_of({4: ("ball", red * gap), 2: ("box", green * gap)})
    fused = fuse([track_of({1: ("other", wider)}), closest, track_of({1: ("other", red)})], 1)
    assert [(each.id, each.label) for each in fused.objects] == [(4, "ball"), (2, "box")]
    shares = [[each.masks[index].decode() for index in range(6)] for each in fused.objects]
    assert np.array_equal(shares, [red, wider])


def test_an_outvoted_object_is_dropped():
    _, red, green = clip()
    fused = fuse([track_of({1: ("box", green), 2: ("ball", red)}), track_of({1: ("all", ~green)})], 2)
    assert [(each.id, each.label) for each in fused.instances] == [(2, "ball")]


@pytest.mark.parametrize(
    ("votes", "probability"),
    [
        ([("red", 0.9), ("red", 0.7)], 0.8),
        ([("red", 0.9), ("red", 0.9), ("green", 0.6)], 0.6),
        ([("nothing", 0.9), ("nothing", 0.6), ("red", 0.9)], 0.5),
        ([("red", 0.9), ("green", 0.9)], 0),
        ([("red", 0.9), ("red", None)], None),
    ],
)
def test_only_voters_that_agree_with_the_outcome_add_to_its_probability(votes, probability):
    _, red, green = clip()
    objects = {"red": {1: ("ball", red)}, "green": {1: ("box", green)}, "nothing": {}}
    voters = [track_of(objects[choice], chance, like=red) for choice, chance in votes]
    assert fuse([*voters, Track(red[0].shape, 6, {})], "majority").probability == probability
