"""Following the candidates: which frames are examined, and which detections are one object."""

from itertools import pairwise

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayseg.stages.refer.zeroshot.associate.camera import _steps
from sayseg.stages.refer.zeroshot.associate.crossings import entries, exits, frames_out_of_view
from sayseg.stages.refer.zeroshot.associate.sampling import evenly_spread

from walkers import COLOURS, LENGTH, Street, Walker


@settings(derandomize=True, database=None)
@given(st.integers(2, 5000), st.integers(1, 50), st.integers(1, 10))
def test_samples_reach_both_ends_and_leave_no_long_gap(length, every, at_least):
    frames = evenly_spread(length, every, at_least)
    assert (frames[0], frames[-1]) == (0, length - 1)
    assert len(frames) >= min(length, at_least)
    assert all(0 < after - before <= every for before, after in pairwise(frames))


def test_a_lone_object_costs_few_frames_and_a_quick_crowd_many():
    alone = Street(Walker("red", {0: (50, 150), 40: (350, 150)}))
    crowd = Street(*alone.walkers, Walker("blue", {0: (350, 100), 40: (50, 100)}))
    alone.tracklets(), crowd.tracklets()
    assert len(alone.examined) == 6
    assert len(crowd.examined) > 15


@pytest.mark.parametrize("seed", range(8))
def test_walkers_keep_their_tracklets_when_their_ways_cross(seed):
    rng = np.random.default_rng(seed)
    routes = rng.uniform((30, 40), (370, 260), (4, 2, 2))
    street = Street(*(Walker(colour, {0: a, 40: b}) for colour, (a, b) in zip(COLOURS, routes, strict=False)))
    for tracklet in street.tracklets().values():
        assert (tracklet.frames[0], tracklet.frames[-1]) == (0, LENGTH - 1)


def test_twins_are_told_apart_by_their_motion():
    street = Street(Walker("red", {0: (50, 140), 40: (350, 140)}), Walker("red", {0: (350, 160), 40: (50, 160)}))
    found = street.candidates.of_family("people")
    assert sorted(tracklet.path[[0, -1], 0].tolist() for tracklet in found) == [[50, 350], [350, 50]]


def test_one_that_leaves_and_returns_is_one_object_and_a_newcomer_another():
    back = Walker("red", {0: (300, 100), 10: (450, 100), 28: (450, 200), 40: (280, 200)})
    newcomer = Walker("blue", {12: (430, 100), 40: (100, 100)})
    found = Street(back, newcomer).tracklets()
    assert [each.side for each in exits(found["red"]) + entries(found["red"])] == [2, 2]
    for walker in back, newcomer:
        absent = frames_out_of_view(found[walker.colour])
        assert len(absent) >= 2
        assert not any(map(walker.box, absent))


def test_a_hidden_object_is_not_said_to_be_out_of_view():
    [tracklet] = Street(Walker("red", {0: (50, 150), 40: (350, 150)}, hidden=range(14, 27))).tracklets().values()
    assert tracklet.frames != tracklet.examined
    assert not frames_out_of_view(tracklet)


def test_after_a_cut_someone_else_in_the_same_place_is_another_object():
    before = Walker("red", {0: (200, 150)}, hidden=range(20, LENGTH))
    after = Walker("blue", {0: (200, 150)}, hidden=range(20))
    found = Street(before, after, cut_at=20).tracklets()
    assert frames_out_of_view(found["red"]) == {*found["blue"].frames}
    assert found["blue"].frames[0] == 20


def test_the_camera_is_followed_through_a_pan_and_not_across_a_cut():
    rng = np.random.default_rng(0)
    wide = cv2.GaussianBlur(rng.integers(0, 256, (192, 260, 3), np.uint8), (0, 0), 1.5)
    pictures = [wide[:, left : left + 192] for left in (0, 4, 8)] + [rng.integers(0, 60, (192, 192, 3), np.uint8)]
    *slides, cut = _steps(type("Video", (), {"frames": "abcd", "read": lambda _, __: iter(pictures)})())
    assert np.array(slides)[:, :2] * 192 == pytest.approx(np.array([[0, 0], [-4, 0], [-4, 0]]), abs=0.2)
    assert cut is None
