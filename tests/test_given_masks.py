import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import sayseg
from sayseg.stages.mask_pictures import read_mask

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


BOTH, NOTHING = RED[0] | GREEN[0], np.zeros_like(MASK)
LABELS = (RED[0] + 2 * GREEN[0]).astype(np.uint8)
LABELS[40:] = 255
VOC = [0, 0, 0, 128, 0, 0, 0, 128, 0, *[9] * 3 * 252, 224, 224, 192]


LARGE = np.pad(np.ones((40, 56), bool), ((2, 6), (0, 8)))


def grey(values):
    return Image.fromarray(values.astype(np.uint8))


def with_opacity(image, where, opacity):
    pixels = np.array(image.convert("RGBA"))
    pixels[(*where, 3)] = opacity
    return Image.fromarray(pixels)


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (with_opacity(Image.fromarray(MASK), np.s_[30, 30], 254), MASK),
        (with_opacity(Image.fromarray(MASK), np.s_[30:, 20:], 0), MASK),
        (with_opacity(Image.fromarray(MASK), np.s_[:, :], 128), MASK),
        (painted((255, 0, 0, 90), (0, 0, 0, 0)), MASK),
        (Image.fromarray(np.dstack([FRAMES[0] * GREEN[0, ..., None], BOTH * np.uint8(255)])), BOTH),
        (painted((255, 255, 255, 0), (255, 255, 255, 0)), NOTHING),
        *((Image.new(mode, (64, 48), colour), NOTHING) for mode, colour in [("L", 3), ("L", 16), ("RGB", (16,) * 3)]),
        *((Image.fromarray(np.random.default_rng(0).integers(n, n + 3, (48, 64), np.uint8)), NOTHING) for n in (0, 15)),
        (Image.fromarray(np.where(MASK, 255, np.random.default_rng(0).integers(0, 2, (48, 64))).astype("u1")), MASK),
        *((Image.new("L", (64, 48), white), ~NOTHING) for white in (1, 255)),
        (Image.fromarray(np.eye(48, 64, dtype=np.uint8) * 2), np.eye(48, 64, dtype=bool)),
        (Image.fromarray(LABELS), BOTH),
        (Image.fromarray(LABELS.astype(np.uint16)), BOTH),
        (Image.fromarray(LABELS).convert("RGB"), BOTH),
        (paletted(LABELS, VOC), BOTH),
        (paletted(LABELS, [*VOC[:-3], 255, 255, 255]), BOTH),
        (paletted(LABELS, VOC).convert("RGB"), BOTH),
        (paletted(LABELS * ~BOTH, VOC), NOTHING),
        (painted((230, 20, 20), (255, 255, 255)), MASK),
        (painted((230, 20, 20), (255, 255, 255)).convert("P"), MASK),
        (paletted(MASK, [68, 1, 84, 253, 231, 37]), MASK),
        (paletted(LABELS, [0] * 768), BOTH),
        *((grey(first * RED[0] + second * GREEN[0]), BOTH) for first, second in [(38, 113), (100, 200), (1, 40)]),
        (grey(255 * BOTH + 10 * np.pad(np.ones((3, 3), bool), ((0, 45), (30, 31)))), BOTH),
        (Image.fromarray(np.uint8(np.dstack([np.where(MASK[..., None], 150, [20] * 3), 255 * LARGE]))), LARGE),
        (Image.fromarray(np.uint8(np.dstack([np.zeros((48, 64, 3)), 255 * LARGE]))), LARGE),
        (paletted(MASK * 255, [*VOC[:-3], 255, 255, 255]), MASK),
    ],
)
def test_backgrounds_noise_and_void_are_not_the_object(image, expected):
    image.save("mask.png")
    assert np.array_equal(read_mask(Path("mask.png"), MASK.shape), expected)


@pytest.mark.parametrize("image", [painted((0, 0, 0, 0), (0, 0, 0, 255)), Image.fromarray(MASK + np.uint8(1))])
def test_a_mask_that_can_be_read_two_ways_is_refused(image):
    image.save("mask.png")
    with pytest.raises(sayseg.InputError, match=r"either may be|background is unknown"):
        read_mask(Path("mask.png"), MASK.shape)


@pytest.mark.parametrize(("first_frame", "step", "first_mask"), [(0, 1, 1), (1, 1, 0), (0, 5, 0), (0, 5, 1)])
@pytest.mark.parametrize("start", [0, 2])
def test_a_mask_for_every_frame_is_taken_in_order(first_frame, step, first_mask, start):
    save_frames("shot", {first_frame + step * n: frame for n, frame in enumerate(FRAMES)})
    save_frames("given/shot/0", dict(enumerate(RED, first_mask)), "{:04d}.png")
    assert np.array_equal(sayseg.run("shot", refer="given", propagate="none", start=start)[0].masks, RED[start:])


@pytest.mark.parametrize(
    ("frames", "masks"),
    [(range(6), [1, 2, 3, 4]), (range(6), [2, 6]), (range(1, 7), [0, 3]), (range(0, 30, 5), [0, 1, 2, 3])],
)
def test_a_numbering_that_may_be_shifted_is_refused(frames, masks):
    save_frames("shot", dict(zip(frames, FRAMES, strict=True)))
    save_frames("given/shot/0", dict.fromkeys(masks, MASK))
    assert "numbered" in sayseg.run("shot", refer="given", propagate="none")[0].error


def test_masks_in_other_formats_are_used_and_files_that_are_not_are_named(caplog):
    for index, suffix in enumerate(["png", "jpg", "JPEG", "bmp", "tif", "webp"]):
        save(f"given/video/0/{index:05d}.{suffix}", RED[index])
    for name in "00000.jpg", "00040.png", "preview.png":
        save(f"given/video/0/{name}", GREEN[0])
    assert np.array_equal(sayseg.run(FRAMES, refer="given", propagate="none")[0].masks, RED)
    for named in "00000.jpg (00000.png is that frame's)", "00040.png (no such frame)", "preview.png":
        assert named in caplog.text


def test_an_answers_keyframe_can_be_given_to_a_query(tracker):
    save_frames("shot", {5 * n: frame for n, frame in enumerate(FRAMES)})
    save_frames("given/shot/0", {5: RED[1], 25: RED[5] | GREEN[5]})
    [first] = sayseg.run("shot", refer="given")
    for keyframe in first.keyframe, np.int64(5), first.frames[first.keyframe], "25":
        assert sayseg.run("shot", queries=[sayseg.Query("0", keyframe=keyframe)], refer="given")[0].keyframe == 5
    assert "6 frames" in sayseg.run("shot", queries=[sayseg.Query("0", keyframe=25)], refer="given")[0].error
    with pytest.raises(sayseg.UsageError, match="no step of this run starts from one"):
        sayseg.run("shot", queries=[sayseg.Query("0", keyframe=1)], refer="given", propagate="none")


@pytest.mark.parametrize(("inside", "outside", "expected"), [(0.8, 0.3, MASK), (0.3, 0.01, NOTHING), (0.2, -6, MASK)])
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_probabilities_are_cut_at_a_half_and_logits_at_0(inside, outside, expected, kind):
    cv2.imwrite("mask.tif", np.where(MASK, inside, outside).astype(kind))
    assert np.array_equal(read_mask(Path("mask.tif"), MASK.shape), expected)


def test_void_is_not_the_object_on_frames_that_have_no_other():
    save_frames("given/video/0", [LABELS * ~BOTH, LABELS])
    assert np.array_equal(sayseg.run(FRAMES[:2], refer="given", propagate="none")[0].masks, [NOTHING, BOTH])


@pytest.mark.parametrize("name", ["mask_{:04d}.png", "{:05d}.jpg.png", "{}.gif"])
def test_masks_that_are_all_named_alike_are_known_by_their_numbers(name, caplog):
    (save_frames("given/video/0", RED, name) / "all.npy").touch()
    assert np.array_equal(sayseg.run(FRAMES, refer="given", propagate="none")[0].masks, RED)
    assert "all.npy (not a picture)" in caplog.text


@pytest.mark.parametrize("name", ["mask.jpg", "mask.webp", "mask.avif", "mask.heic"])
@pytest.mark.parametrize("seed", range(8))
def test_compression_does_not_change_a_mask(name, seed):
    random = np.random.default_rng(seed)
    top, left, height, width = random.integers(1, 5, 4) * random.choice([7, 8])
    mask = np.zeros((96, 128), bool)
    mask[top : top + height, left : left + width] = True
    assert np.array_equal(read_mask(save(name, mask, quality=int(random.integers(60, 100))), mask.shape), mask)
