"""Telling a scene cut from a pan and from a change of light."""

import numpy as np
import pytest
from scenes import scenery

from sayseg.stages.cuts import is_cut

from samples import clip, demo_frames


def test_no_two_frames_of_one_shot_are_a_cut():
    for frames in demo_frames()[::5], clip(30)[0][::5]:
        assert not any(map(is_cut, frames, frames[1:], strict=False))


@pytest.mark.parametrize("seed", range(10))
def test_another_scene_is_a_cut_and_a_fast_pan_or_a_flash_is_not(seed):
    wide, other = scenery(seed, 120, 240), scenery(seed + 10, 120, 160)
    view = wide[:, :160]
    assert is_cut(view, other) and is_cut(other, view)
    assert is_cut(view, np.zeros_like(view))
    assert not is_cut(view, wide[:, 50:210])
    assert not is_cut(view, view // 2 + 120)


@pytest.mark.parametrize("size", [(1, 1), (3, 500), (1080, 1920)])
def test_frames_of_any_size_can_be_compared(size):
    black, white = np.zeros((*size, 3), np.uint8), np.full((*size, 3), 255, np.uint8)
    assert is_cut(black, white)
    assert not is_cut(black, black)
