"""Choosing among the candidates, with a stand-in for the networks that knows each walker's colour."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayseg.stages.refer.zeroshot.description import Attribute, Clause, Description, Phrase
from sayseg.stages.refer.zeroshot.description import Direction as To
from sayseg.stages.refer.zeroshot.description import Predicate as Is
from sayseg.stages.refer.zeroshot.kinds import kind_of, singular
from sayseg.stages.refer.zeroshot.select.looks import Wording
from sayseg.stages.refer.zeroshot.select.ordering import _how_many, chance_of_rank
from sayseg.stages.refer.zeroshot.select.selector import Selector

from walkers import COLOURS, Street, Walker

BUSY = (
    Walker("red", {0: (330, 60), 14: (440, 60)}),
    Walker("green", {0: (200, 130), 30: (-40, 130)}),
    Walker("blue", {0: (120, 240)}, height=90),
    Walker("yellow", {12: (-30, 50), 40: (250, 50)}, height=40),
    Walker("black", {0: (380, 200), 20: (220, 200), 40: (370, 215)}),
    Walker("white", {0: (170, 270)}, height=30, label="dog"),
)
PEOPLE = "red green blue yellow black"


class ColourLooks:
    verifier = True

    def __init__(self, street):
        self.street, self.asked = street, 0

    def _fits(self, wording, tracklets):
        """1 if the caption names the walker's colour or none, and no denied caption names it, or else -1."""
        named, denied = COLOURS.keys() & wording.caption.split(), " ".join(wording.denied)
        colours = [self.street.colours(each).pop() for each in tracklets]
        return np.array([1 if (not named or each in named) and each not in denied else -1 for each in colours])

    def cues(self, wording, tracklets):
        fits = self._fits(wording, tracklets)
        return {"cut-out": 2 * fits, "box": 2 * fits, "likeness": 3 + 3 * fits}

    def verified(self, wording, tracklets):
        self.asked += len(tracklets)
        return 2.5 * self._fits(wording, tracklets)

    def likeness(self, wording, detection):
        return 0


def person(*clauses, count=1, wearing=None, negated=False, noun="person"):
    attributes = (Attribute(f"in {wearing}", negated),) if wearing else ()
    return Phrase("words", noun, count=count, attributes=attributes, clauses=clauses)


def select(*wanted, excluded=(), walkers=BUSY, may_be_absent=True, pan=0):
    street = Street(*walkers, pan=pan)
    selector = Selector(street.candidates, looks := ColourLooks(street), any_object=False, may_be_absent=may_be_absent)
    selection = selector.select(Description(wanted, excluded))
    return {street.colours(each).pop() for each in selection.tracklets}, selection, looks


@pytest.mark.parametrize(
    ("phrase", "meant"),
    [
        (person(wearing="green"), "green"),
        (person(Clause(Is.MOVES, negated=True)), "blue"),
        (person(Clause(Is.MOVES, To.LEFT)), "green"),
        (person(Clause(Is.ENTERS)), "yellow"),
        (person(Clause(Is.ENTERS, To.LEFT)), "yellow"),
        (person(Clause(Is.LEAVES, To.LEFT)), "green"),
        (person(Clause(Is.LEAVES, rank=1)), "red"),
        (person(Clause(Is.LEAVES, rank=2)), "green"),
        (person(Clause(Is.LEAVES, rank=-1)), "green"),
        (person(Clause(Is.RETURNS)), "black"),
        (person(Clause(Is.LARGE)), "blue"),
        (person(Clause(Is.SMALL)), "yellow"),
        (person(Clause(Is.FAST)), "yellow"),
        (person(Clause(Is.AT, To.RIGHT)), "red"),
        (person(Clause(Is.AT, To.RIGHT, rank=2)), "black"),
        (person(Clause(Is.BESIDE, other=Phrase("the dog", "dog"))), "blue"),
        (person(count=None), PEOPLE),
        (person(Clause(Is.LEAVES), count=None), "red green"),
        (person(Clause(Is.LEAVES), count=2), "red green"),
        (person(Clause(Is.LEAVES, negated=True), count=None), "blue yellow black"),
        (person(Clause(Is.MOVES), count=None), "red green yellow black"),
        (person(Clause(Is.AT, To.RIGHT), count=2), "red black"),
        (person(count=None, wearing="red", negated=True), "green blue yellow black"),
        (person(count=None, wearing="red or blue"), "red blue"),
        (person(wearing="white"), ""),
        (person(noun="cat", wearing="red"), ""),
        (person(noun="bus"), ""),
    ],
)
def test_who_is_meant(phrase, meant):
    assert select(phrase)[0] == {*meant.split()}


def test_and_joins_and_except_takes_away():
    assert select(person(wearing="red"), person(noun="dog"))[0] == {"red", "white"}
    assert select(person(count=None), excluded=(person(Clause(Is.LARGE), noun=""),))[0] == {*PEOPLE.split()} - {"blue"}
    assert select(person(count=None), excluded=(person(wearing="white"),))[0] == {*PEOPLE.split()}


def test_an_event_that_never_happens_is_not_found():
    assert not select(person(Clause(Is.LEAVES)), walkers=BUSY[2:])[0]


def test_motion_is_against_the_background():
    followed, standing = Walker("red", {0: (200, 80)}), Walker("blue", {0: (350, 220), 40: (70, 220)})
    assert select(person(Clause(Is.MOVES, To.RIGHT)), walkers=(followed, standing), pan=-7)[0] == {"red"}
    assert select(person(Clause(Is.MOVES, negated=True)), walkers=(followed, standing), pan=-7)[0] == {"blue"}


def test_stopping_and_turning():
    walkers = (
        Walker("red", {0: (40, 50), 15: (200, 50)}),
        Walker("green", {0: (300, 260), 20: (300, 130), 40: (150, 130)}),
        Walker("blue", {0: (30, 230), 40: (230, 230)}),
    )
    assert select(person(Clause(Is.STOPS)), walkers=walkers)[0] == {"red"}
    assert select(person(Clause(Is.TURNS, To.LEFT)), walkers=walkers)[0] == {"green"}


def test_an_ambiguous_phrase_or_a_forced_answer_has_low_confidence():
    assert select(person(wearing="green"))[1].probability > 0.8
    assert select(person())[1].probability < 0.6
    found, selection, _ = select(person(wearing="white"), may_be_absent=False)
    assert len(found) == 1 and selection.probability < 0.5


def test_the_verifier_is_not_asked_what_the_detector_has_settled():
    assert select(person(count=None))[2].asked == 0
    assert 0 < select(person(wearing="green"))[2].asked < 5


@settings(derandomize=True, database=None)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=5))
def test_counting_independent_events_matches_enumeration(chances):
    expected = np.zeros(len(chances) + 1)
    for happens in product([0, 1], repeat=len(chances)):
        expected[sum(happens)] += np.where(happens, chances, 1 - np.array(chances)).prod()
    assert _how_many(np.array([chances]))[0] == pytest.approx(expected)


def test_an_object_that_is_no_rival_takes_no_rank():
    rivals = (1 - np.eye(3)) * [0, 1, 1]
    assert chance_of_rank(np.array([90.0, 50, 10]), rivals, 2, 1) == pytest.approx([0, 0, 1], abs=1e-6)


@pytest.mark.parametrize(
    ("noun", "labels", "is_certain"),
    [
        ("women", {"person"}, True),
        ("puppies", {"dog"}, True),
        ("buses", {"bus"}, True),
        ("hot dogs", {"hot dog"}, True),
        ("car door", {"car"}, False),
        ("shirt", {"person"}, False),
        ("tripod", set(), False),
    ],
)
def test_nouns_are_matched_with_the_detectors_classes(noun, labels, is_certain):
    assert (kind_of(noun).labels, kind_of(noun).is_certain) == (labels, is_certain)


def test_captions_are_about_one_object():
    nouns = ["children", "foxes", "ponies", "horses", "skis", "glass", "police women"]
    assert [*map(singular, nouns)] == ["child", "fox", "pony", "horse", "skis", "glass", "police woman"]
    phrase = Phrase("", "men", "old", 2, (Attribute("with bags"), Attribute("in hats", negated=True)))
    assert (Wording.of(phrase).caption, Wording.of(phrase).denied) == ("an old man with bags", ["a man in hats"])
