"""The parser with its shipped weights, and its training."""

import subprocess
import sys
from pathlib import Path

import pytest

from sayseg.errors import QueryTooLong
from sayseg.pipeline.cache import DiskCache
from sayseg.stages.refer.zeroshot.parsing import parse
from sayseg.stages.runtime import Runtime

from notation import notation

pytestmark = pytest.mark.models

DATA = Path(__file__).with_name("data")
CACHED = """
import sys
from pathlib import Path
from sayseg.pipeline.cache import DiskCache
from sayseg.stages.refer.zeroshot.parsing import parse
from sayseg.stages.runtime import Runtime
print(parse("The dog!", DiskCache(Path("cache")), Runtime("cpu")).wanted[0].noun, "torch" in sys.modules)
"""


def parsed(text):
    return parse(text, DiskCache(Path("cache")), Runtime("cpu"))


@pytest.mark.parametrize(("name", "floor"), [("parsed_sentences", 0.9), ("parsed_sentences_held_out", 0.8)])
def test_most_sentences_are_parsed_exactly(name, floor):
    lines = (DATA / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    expected = dict(line.split(" => ") for line in lines if not line.startswith("#"))
    wrong = {text: got for text in expected if (got := notation(parsed(text))) != expected[text]}
    print(f"{len(expected) - len(wrong)} of {len(expected)} are exact")
    assert 1 - len(wrong) / len(expected) >= floor, wrong


@pytest.mark.parametrize("text", ["7", "please", "_", "and", "not", "左の犬", "x" * 500, "a \u0301 \x00 b", "[SEP] 's"])
def test_odd_text_gets_a_description(text):
    assert parsed(text).wanted


def test_a_long_text_is_refused():
    with pytest.raises(QueryTooLong, match="shorten it"):
        parsed("the dog and " * 100)


def test_a_cached_sentence_needs_no_pytorch():
    parsed("the dog")
    assert subprocess.check_output([sys.executable, "-c", CACHED], text=True).split() == ["dog", "False"]


def test_training_lowers_the_loss_and_writes_weights_that_load(cli, fresh_accelerate, monkeypatch):
    import torch

    from sayseg.pipeline.training.parser import task

    monkeypatch.setattr(task, "_VALIDATION_SENTENCES", 12)
    cli("train", "parser", "--out", "new.safetensors", "--sentences", "192", "--device", "cpu")
    losses = []
    for start in None, Path("new.safetensors"):
        unseen = task.ParserTask(12, 1, start, Runtime("cpu"))
        with torch.no_grad():
            losses.append(sum(unseen.losses([unseen.load(0, "cpu")], 0).values()))
    assert losses[1] < 0.7 * losses[0]
