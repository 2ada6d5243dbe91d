from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sayseg
from sayseg.stages.refer.zeroshot.sentence import Sentence, clean
from sayseg.stages.refer.zeroshot.step import sample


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
        ("the tall building behind the bus", "the tall building", {"large"}),
        ("bowl in the top left corner", "bowl", {"top", "left"}),
        ("left half of the sandwich", "left half of the sandwich", {"left"}),
        ("man on the right looking left", "man", {"right"}),
    ],
)
def test_head_and_places(text, head, places):
    assert (Sentence.parse(text).head, Sentence.parse(text).places) == (head, places)


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("second zebra from the left", {"rank": 1, "places": {"left"}}),
        ("the car turning left", {"motion": "left", "places": set()}),
        ("the car parked on the left", {"motion": "still", "places": {"left"}}),
        ("bottle farthest to the right", {"places": {"right"}}),
        ("a woman in a black top with a small dog", {"colour": "black", "places": set()}),
        ("the two dogs", {"count": 2}),
        ("all the people", {"count": None}),
        ("the bus", {"count": 1}),
        ("blue shorts", {"count": 1}),
        ("the second one from the left", {"names_something": False}),
        ("the red tripod", {"has_strange_noun": True}),
    ],
)
def test_what_else_is_read(text, read):
    assert {name: getattr(Sentence.parse(text), name) for name in read} == read


def test_the_other_object_is_not_taken_for_the_one_meant():
    sentence = Sentence.parse("the kid to the left of the big red bus")
    assert (sentence.kind.labels, sentence.places, sentence.colour) == ({"person"}, set(), None)
    assert (sentence.relation.how, sentence.relation.kind.labels) == ("left", {"bus"})


@settings(derandomize=True, database=None)
@given(st.integers(1, 5000), st.integers(1, 50), st.integers(1, 10))
def test_samples_are_distinct_and_leave_no_long_gap(length, every, at_least):
    frames = sample(length, every, at_least)
    assert len(frames) >= min(length, at_least)
    assert all(0 < after - before <= every for before, after in pairwise([-1, *frames, length]))
