from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sayseg
from sayseg.stages.refer.sentence import Sentence, clean
from sayseg.stages.refer.zeroshot import sample


@pytest.mark.parametrize(
    "said",
    [
        "Please select the dog on the left.",
        "  The DOG  on the left!\r\n",
        "Could you please track the dog on the left for me?",
        "\N{LEFT DOUBLE QUOTATION MARK}the dog\N{NO-BREAK SPACE}on the left\N{RIGHT DOUBLE QUOTATION MARK}, thank you",
    ],
)
def test_manners_and_typography_do_not_change_the_query(said):
    assert clean(said) == "the dog on the left"


@pytest.mark.parametrize("said", ["track runner", "mask", "show dog", "segment of orange", "the man's hat"])
def test_words_that_describe_are_kept(said):
    assert clean(said) == said


def test_a_query_needs_words():
    with pytest.raises(sayseg.InputError, match="no words"):
        clean("?!")


@pytest.mark.parametrize(
    ("text", "head", "places"),
    [
        ("a boy riding a bicycle", "a boy", set()),
        ("the standing man with a cup in his right hand", "the standing man", set()),
        ("the tall building behind the bus", "the tall building", {"large", "far"}),
        ("bowl in the top left corner", "bowl", {"top", "left"}),
        ("left half of the sandwich", "left half of the sandwich", {"left"}),
        ("man on the right looking left", "man", {"right"}),
    ],
)
def test_head_and_places(text, head, places):
    assert Sentence.parse(text) == Sentence(text, head, places)


@settings(derandomize=True, database=None)
@given(st.integers(1, 5000), st.integers(1, 50), st.integers(1, 10))
def test_samples_are_distinct_and_leave_no_long_gap(length, every, at_least):
    frames = sample(length, every, at_least)
    assert len(frames) >= min(length, at_least)
    assert all(0 < after - before <= every for before, after in pairwise([-1, *frames, length]))
