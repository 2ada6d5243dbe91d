import pytest

import sayseg
from sayseg.stages.refer.wording import clean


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
