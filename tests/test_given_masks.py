import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import sayseg
from sayseg.stages.mask_files import read_mask

from samples import clip, save, save_frames

FRAMES, RED, GREEN = clip()
MASK = RED[0]


def paletted(indices, palette):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(palette)
    return image


def painted(colour, background):
    return Image.fromarray(np.where(MASK[..., None], colour, background).astype(np.uint8))


@pytest.mark.parametrize(
    "image",
    [
        Image.fromarray(MASK),
        Image.fromarray(MASK.astype(np.uint8)),
        Image.fromarray(np.where(MASK, 250, 9).astype(np.uint8)),
        Image.fromarray(MASK * np.uint16(65535)),
        paletted(MASK * (1 + np.arange(64) % 2), [0, 0, 0, 64, 0, 0, 0, 192, 0]),
        paletted(~MASK, [255, 255, 255, 0, 0, 0]),
        painted((0, 0, 255), (0, 0, 0)),
        painted((255, 255, 255, 255), (0, 0, 0, 255)),
        painted((0, 0, 0, 255), (255, 255, 255, 0)),
    ],
)
def test_masks_are_read_however_they_were_saved(image):
    image.save("mask.png")
    assert np.array_equal(read_mask(Path("mask.png"), MASK.shape), MASK)


def test_one_drawn_frame_is_carried_both_ways(tracker):
    save("given/video/ball/3.png", RED[3])
    [answer] = sayseg.run(FRAMES, refer="given")
    assert (answer.query.id, answer.keyframe) == ("ball", 3)
    assert np.array_equal(answer.masks, RED)


def test_scores_choose_the_keyframe_and_otherwise_size_does(tracker):
    folder = save_frames("given/video/0", {1: RED[1], 4: GREEN[4], 5: np.zeros_like(MASK)})
    assert np.array_equal(sayseg.run(FRAMES, refer="given", cache="cache")[0].masks, RED)
    (folder / "scores.json").write_text(json.dumps({"00001": 0.2, "00004": 0.7, "00005": 0.9}), encoding="utf-8-sig")
    [answer] = sayseg.run(FRAMES, refer="given", cache="cache")
    assert (answer.keyframe, answer.confidence) == (4, 0.7)
    assert np.array_equal(answer.masks, GREEN)


@pytest.mark.parametrize("scores", ["{", "[1]", '{"00000": 7}', '{"frame one": 0.5}'])
def test_unusable_scores_fail_their_query(scores):
    (save_frames("given/video/0", RED) / "scores.json").write_text(scores)
    assert "scores.json" in sayseg.run(FRAMES, refer="given", propagate="none")[0].error


def test_a_wrong_or_missing_mask_fails_only_its_query(caplog):
    caplog.set_level("INFO")
    save_frames("given/video/0", RED)
    save("given/video/1/00000.png", MASK[:20])
    good, small, missing = sayseg.run(FRAMES, ["a", "b", "c"], refer="given", propagate="none")
    assert np.array_equal(good.masks, RED)
    assert "00000.png is 64x20" in small.error
    assert "no mask" in missing.error
    assert "masks for 2 of 3 queries" in caplog.text
    with pytest.raises(sayseg.InputError, match="query 2"):
        _ = missing.masks


def test_a_folder_that_matches_nothing_is_an_error():
    save_frames("given/other/0", RED)
    with pytest.raises(sayseg.UsageError, match="no masks for this run"):
        sayseg.run(FRAMES, refer="given")
