from pathlib import Path

import pytest

import sayseg
from sayseg.pipeline.inputs.recipe import Changes, load_recipe

from samples import clip, save_frames


def test_several_referrers_are_each_propagated_then_voted():
    Path("given").mkdir()
    recipe = load_recipe("zeroshot", Changes(refer=["zeroshot", "given"], listen="wav2vec2"))
    assert {name: list(step.inputs) for name, step in recipe.steps.items()} == {
        "coarse-1": [],
        "coarse-2": [],
        "refined-1": ["coarse-1"],
        "refined-2": ["coarse-2"],
        "final": ["refined-1", "refined-2"],
    }
    assert recipe.steps["coarse-1"].listen == "wav2vec2"


def test_without_propagation_every_frame_is_examined():
    assert load_recipe("zeroshot", Changes(propagate="none")).steps["coarse"].every == 1


def test_a_recipe_saved_by_notepad_finds_its_masks_beside_itself():
    frames, red, _ = clip()
    save_frames("project/given/video/0", red)
    Path("project/r.toml").write_bytes('[steps.mine]\r\nrefer = "given"\r\n'.encode("utf-8-sig"))
    assert (sayseg.run(frames, recipe="project/r.toml")[0].masks == red).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[steps", "not TOML"),
        ("[step.a]\nrefer = 'zeroshot'", r"\[steps.NAME\]"),
        ("[steps.a]\ninput = 'b'", "exactly one of"),
        ("[steps.a]\nrefer = 'zeroshoot'", "like zeroshot"),
        ("[steps.a]\nrefer = 'zeroshot'\nlisten = 'ear'", "'ear' is not a bridge"),
        ("[steps.a]\nrefer = 'zeroshot'\nevry = 2", "evry is not a known setting"),
        ("[steps.a]\npropagate = 'sam2.1-tiny'", "input is missing"),
        ("[steps.a]\nvote = ['b']", "no step 'b'"),
        ("[steps.a]\nvote = ['b']\n[steps.b]\nvote = ['a']", "wait for themselves"),
        ("[steps.a]\nrefer = 'zeroshot'\n[steps.b]\nvote = ['a']\nthr = 1.5", "1.5 is not a count"),
    ],
)
def test_a_wrong_recipe_is_explained(text, message):
    Path("r.toml").write_text(text)
    with pytest.raises(sayseg.UsageError, match=message):
        load_recipe("r.toml", Changes())
