import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sayseg.stages.fuse import fuse, votes_needed
from sayseg.stages.mask import Mask
from sayseg.stages.track import Track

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
