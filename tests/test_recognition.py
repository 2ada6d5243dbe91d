"""Voice detection, the search for hypotheses, and the shipped bridges."""

import math
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pytest
import torch

import sayseg
from sayseg.pipeline.cache import DiskCache
from sayseg.stages.listen.audio import RATE, read_sound
from sayseg.stages.listen.beams import BeamSearch
from sayseg.stages.listen.bridge import understand
from sayseg.stages.listen.recording import Recording
from sayseg.stages.listen.voice import VoiceDetector
from sayseg.stages.refer.referformer.roberta import pretrained_roberta
from sayseg.stages.refer.zeroshot.phrases import phrase_embedder, siglip_text_encoder
from sayseg.stages.runtime import Runtime
from sayseg.weights.catalogue import BRIDGES

from parity import save_checkpoint, synthetic_state
from samples import DEMO, clip

SAID = "the man in the red and blue jacket"
FRAMES = clip(2)[0]


def test_spellings_of_one_sentence_share_a_beam():
    words = ["Pearl", "girl", "Girl", ".", ""]
    beams = BeamSearch(2, 4, lambda tokens: "".join(words[token] for token in tokens))
    assert beams.advance(torch.tensor([[0.4, 0.35, 0.25, 0, 0]]).log()) == [(0, 0), (0, 1)]
    assert beams.advance(torch.tensor([[0, 0, 0, 0, 1], [0, 0, 0, 0.5, 0.5]]).log()) == [(1, 3)]
    assert beams.advance(torch.tensor([[0, 0, 0, 0, 1.0]]).log()) == []
    assert [(text, round(math.exp(score), 3)) for text, score in beams.sentences().items()] == [
        ("girl", 0.6),
        ("Pearl", 0.4),
    ]


@pytest.mark.models
def test_the_siglip_bridge_lands_on_the_sentence():
    cache, runtime = DiskCache(Path("cache")), Runtime().resolve()
    encoder = siglip_text_encoder(phrase_embedder(cache, runtime))
    [state] = understand(BRIDGES["siglip"], Recording(DEMO / "query.wav"), encoder, cache, runtime).states
    assert state @ encoder.encode(SAID)[0] / np.linalg.norm(state) > 0.98


@pytest.mark.models
def test_the_roberta_bridge_fits_a_referformer_with_stock_roberta_and_no_other(checkpoint):
    stock = {
        f"text_encoder.{k}": v for k, v in pretrained_roberta("cpu").encoder.state_dict().items() if "pooler" not in k
    }
    joint = save_checkpoint("joint.pth", synthetic_state("referformer_resnet50") | stock)

    def run(file):
        Path("r.toml").write_text(f'[steps.a]\nrefer = "{file.as_posix()}"\nlisten = "stbridge"\nshort_side = 48')
        return sayseg.run(FRAMES, [SAID, "a zebra"], speech=DEMO / "query.wav", recipe="r.toml", cache="cache")

    typed, other, spoken = run(joint)
    joint.unlink()
    assert (spoken.masks != typed.masks).sum() < (other.masks != typed.masks).sum() / 2
    with pytest.raises(sayseg.UsageError, match="trained for the text encoder"):
        run(checkpoint("referformer_resnet50"))
    sayseg.unload()


@pytest.mark.parametrize("length", [1, 512, 30_001, None])
def test_the_voice_detector_agrees_with_sileros_onnx_model(length):
    onnxruntime = pytest.importorskip("onnxruntime")
    file = distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx")
    model = onnxruntime.InferenceSession(str(file))
    hiss = np.random.default_rng(0).normal(0, 0.05, RATE).astype(np.float32)
    sound = np.concatenate([read_sound(DEMO / "query.wav"), hiss, 0 * hiss])[:length]
    padded, state, expected = np.pad(sound, (64, 512)), np.zeros((2, 1, 128), np.float32), []
    for start in range(0, len(sound), 512):
        inputs = {"input": padded[None, start : start + 576], "state": state, "sr": np.array(RATE)}
        probability, state = model.run(None, inputs)
        expected.append(probability.item())
    detector = VoiceDetector("cpu")
    np.testing.assert_allclose(detector.speech_probabilities(sound), expected, atol=1e-4)
    exact = detector.speech_in(sound).no_speech_probability
    with torch.autocast("cpu", torch.bfloat16):  # as in a training with mixed precision
        assert detector.speech_in(sound).no_speech_probability == exact
