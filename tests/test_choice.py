"""Picking among made-up proposals, whose looks are the sums of their words' directions."""

import zlib

import cv2
import numpy as np
import pytest

from sayseg.pipeline.video.pictures import FrameArray
from sayseg.stages.mask import Mask
from sayseg.stages.refer.zeroshot.association import associate
from sayseg.stages.refer.zeroshot.choice import Candidates, Choice, Interpretation
from sayseg.stages.refer.zeroshot.cues import Meaning
from sayseg.stages.refer.zeroshot.frame_proposals import FrameProposals
from sayseg.stages.refer.zeroshot.motion import background_path
from sayseg.stages.refer.zeroshot.proposal import Proposal
from sayseg.stages.refer.zeroshot.sentence import Sentence

UNSEEN = {"the", "a", "an", "object", "left", "right", "from", "of", "second", "moving", "parked", "two", "all"}


def look(words):
    seeds = [zlib.crc32(word.removesuffix("s").encode()) for word in words.split() if word not in UNSEEN] or [0]
    total = sum(np.random.default_rng(seed).normal(size=2048) for seed in seeds)
    return total / np.linalg.norm(total)


def thing(words, x, side=20):
    """As with SigLIP, most of a picture's embedding is what no text has."""
    pixels = np.zeros((100, 200), bool)
    pixels[40 : 40 + side, x : x + side] = True
    view = 0.15 * look(words) + 0.99 * look(" ".join(f"{word}-seen" for word in words.split()))
    return Proposal(Mask.encode(pixels, 1), words.split()[-1], 1, np.stack([view, view]))


def choose(frames, *hypotheses):
    """Return the choice, and the left edges of its masks' parts by frame."""
    by_frame = {index: FrameProposals(proposals) for index, proposals in enumerate(frames) if proposals}
    interpretations = []
    for text, odds in (guess if isinstance(guess, tuple) else (guess, 0) for guess in hypotheses):
        interpretations.append(
            Interpretation(Meaning(parsed := Sentence.parse(text), look(text), look(parsed.head)), text, odds)
        )
    choice = Choice(
        interpretations,
        Candidates(range(len(frames)), by_frame, associate(range(len(frames)), by_frame, look), True),
        look,
    )
    masks, _ = choice.made(lambda: [(0, 0)] * len(frames))
    return choice, {n: (np.diff(1 * m.decode()[45], prepend=0) > 0).nonzero()[0].tolist() for n, m in masks.items()}


@pytest.mark.parametrize(
    ("text", "lefts"),
    [
        ("the left dog", [5]),
        ("second dog from the right", [120]),
        ("the dog right of the cat", [120]),
        ("the cat", [80]),
        ("all the dogs", [5, 40, 120, 170]),
        ("the two left dogs", [5, 40]),
    ],
)
def test_order_relations_and_plurals(text, lefts):
    assert choose([[thing("dog", x) for x in (5, 40, 120, 170)] + [thing("cat", 80)]], text)[1] == {0: lefts}


def test_a_small_thing_that_is_named_beats_a_large_one():
    assert choose([[thing("person", 20, 60), thing("frisbee", 150, 7)]], "the frisbee")[1] == {0: [150]}


@pytest.mark.parametrize(
    ("text", "last"), [("the car moving left", 60), ("the car moving right", 100), ("parked car", 170)]
)
def test_motion(text, last):
    frames = [[thing("red car", 120 - n), thing("blue car", 40 + n), thing("white car", 170)] for n in (0, 10, 60)]
    assert choose(frames, text)[1][2] == [last]


def test_an_object_seen_throughout_beats_a_glimpse_and_is_known_again_after_a_gap():
    frames = [[thing("old car", 20), thing("new car", 90, 26)], [thing("old car", 30)], [], [thing("old car", 150)]]
    assert choose(frames, "the car")[1] == {0: [20], 1: [30], 3: [150]}


@pytest.mark.parametrize(("text", "there"), [("the dog", True), ("left", True), ("a bus", False), ("a piano", False)])
def test_presence(text, there):
    assert (choose([[thing("dog", 20)]], text)[0].presence > 0) == there


@pytest.mark.parametrize(("doubt", "there"), [(-1, True), (-8, False)])
def test_the_picture_decides_between_close_guesses_only(doubt, there):
    choice, masks = choose([[thing("dog", 20), thing("sheep", 90)]], "the sheet", ("the sheep", doubt))
    assert (choice.presence > 0) == there
    assert masks == {0: [90]} or not there


def test_a_pan_is_told_from_an_objects_motion():
    ground = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (200, 300, 3), np.uint8), (0, 0), 2)
    frames = np.stack([ground[:, 4 * n : 200 + 4 * n] for n in range(6)])
    frames[:, 80:120, 80:120] = 255
    assert background_path(FrameArray("pan", frames))[-1] == pytest.approx([-0.1, 0], abs=0.01)
