"""The trainer, and what a bridge learns."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file

import sayseg
from sayseg.pipeline.training import voices
from sayseg.pipeline.training.sentences import generate
from sayseg.stages.listen import bridge, listener, noise
from sayseg.stages.listen.audio import RATE
from sayseg.stages.listen.bridge_file import about
from sayseg.stages.listen.recording import Recording
from sayseg.stages.runtime import Runtime
from sayseg.third_party.stbridge.loss import jittered

import toy_bridge
from parity import DEVICES
from samples import DEMO, on_two_processes, save_dataset, save_sound
from toy_bridge import TEXT_ENCODER, recognition_of, toy_task, train_toy, vectors

pytestmark = pytest.mark.usefixtures("fresh_accelerate")


@pytest.fixture
def understand(monkeypatch):
    monkeypatch.setattr(listener, "recognise", lambda name, recording, *_: recognition_of(str(recording.file)))
    return lambda file, text, encoder=TEXT_ENCODER: bridge.understand(
        file, Recording(Path(text)), encoder, None, Runtime("cpu")
    )


@pytest.mark.parametrize("device", DEVICES)
def test_from_speech_alone_it_learns_each_token_and_the_length(device, understand):
    file = train_toy("bridge", epochs=50, device=device)
    words = ["red", "blue", "pale", "big", "old", "cat", "car", "cup"]
    for text in "blue cup", "big old car":
        nearest = np.linalg.norm(understand(file, text).states[:, None] - vectors(" ".join(words)), axis=2).argmin(1)
        assert [words[n] for n in nearest] == text.split()
    assert any(Path("bridge.training/tensorboard").glob("events.*"))


def test_with_hypotheses_it_learns_which_to_trust(understand):
    assert (
        understand(train_toy("bridge", epochs=6, speech_encoder="whisper-tiny"), "big old cat").words == "big old cat"
    )


def test_the_referrers_loss_trains_suppression_alone():
    task = toy_task(Runtime("cpu"), matching_loss=lambda utterance, states: states.square().sum())
    task.losses([task.load(0, "cpu")], 0)["matching"].backward()
    reached = {name.partition(".")[0] for name, weight in task.network.named_parameters() if weight.grad is not None}
    assert reached == {"suppression"}


def test_a_bridge_refuses_another_text_encoder(understand):
    with pytest.raises(sayseg.UsageError, match="trained for the text encoder toy, and this referrer has other"):
        understand(train_toy("bridge", epochs=1), "red cat", type(TEXT_ENCODER)("other", vectors, False))


@pytest.mark.parametrize(("module", "setting"), [("adjustment", "adjusts"), ("suppression", "suppresses")])
def test_each_module_can_be_switched_off(module, setting, understand):
    file = train_toy("bridge", epochs=1, **{setting: False})
    assert {key.partition(".")[0] for key in load_file(file)} & {"adjustment", "suppression"} == {
        "adjustment",
        "suppression",
    } - {module}
    assert np.isfinite(understand(file, "red cat").states).all()


def test_stopped_and_resumed_it_ends_the_same(monkeypatch):
    unbroken = load_file(train_toy("unbroken"))
    monkeypatch.setattr(toy_bridge.Toy, "stops_at", 17)
    with pytest.raises(KeyboardInterrupt):
        train_toy("broken")
    torch.testing.assert_close(load_file(train_toy("broken")), unbroken, rtol=0, atol=0)
    with pytest.raises(sayseg.UsageError, match="other data or settings"):
        train_toy("broken", epochs=3)


def test_a_file_that_it_did_not_write_is_left_alone():
    Path("bridge").write_text("mine")
    with pytest.raises(sayseg.UsageError, match="exists"):
        train_toy("bridge")
    assert Path("bridge").read_text() == "mine"


@pytest.mark.parametrize("batch_size", [4, 5])  # of 11 examples, 5 leaves one process with none in the last batch
def test_two_processes_end_the_same_as_one(understand, batch_size):
    on_two_processes(toy_bridge.__file__, "two", batch_size)
    files = Path("two"), train_toy("one", batch_size=batch_size)
    two, one = (understand(file, "red cat").states for file in files)
    np.testing.assert_allclose(two, one, atol=1e-3)


def test_the_state_of_another_version_is_refused():
    Path("bridge.training").mkdir()
    identity = [toy_task(Runtime("cpu")).identity, {"epochs": 2, "batch": 4, "rate": 2e-3}]
    torch.save({"identity": identity, "step": 3, "means": []}, "bridge.training/state.pt")
    with pytest.raises(sayseg.UsageError, match="another version of sayseg"):
        train_toy("bridge")


def test_the_header_keeps_its_stored_names():
    with safe_open(train_toy("bridge", epochs=1), "numpy") as stored:
        header = json.loads(stored.metadata()["sayseg_bridge"])
    assert (header["ear"], about(Path("bridge")).speech_encoder) == ("wav2vec2", "wav2vec2")


def test_augmentation_keeps_the_tempo_and_the_pitch_within_their_range(monkeypatch):
    def synthesize(sentence, config):
        tone = np.sin(2 * np.pi * 1000 * np.arange(round(22_050 * config.length_scale)) / 22_050, dtype=np.float32)
        return [SimpleNamespace(audio_float_array=tone, sample_rate=22_050)]

    def pitch(sound):
        return np.abs(np.fft.rfft(sound)).argmax() * RATE / len(sound)

    monkeypatch.setattr(voices, "_voice", lambda name: SimpleNamespace(synthesize=synthesize))
    plain = voices.speak("a", "toy")
    sounds = [voices.speak("a", "toy", np.random.default_rng(seed)) for seed in range(20)]
    assert pitch(plain) == pytest.approx(1000, abs=2)
    for ratios in [pitch(sound) / 1000 for sound in sounds], [len(sound) / len(plain) for sound in sounds]:
        assert 0.8 < min(ratios) < 0.9 < 1.1 < max(ratios) < 1.23
    assert np.array_equal(sounds[0], voices.speak("a", "toy", np.random.default_rng(0)))


def test_jitter_blanks_a_tenth_and_adds_at_most_a_half():
    torch.manual_seed(0)
    draws = torch.stack([jittered(torch.full((10, 50), 5.0)) for _ in range(200)])
    assert (draws < 1).float().mean() == pytest.approx(0.1, abs=0.02)
    assert 0.49 < torch.minimum(draws.abs(), (draws - 5).abs()).max() <= 0.5


@pytest.mark.parametrize("snr", [0, 10, 40])
def test_noise_is_mixed_at_the_ratio_asked_for(snr):
    random = np.random.default_rng(snr)
    file = save_sound("hiss.wav", np.pad(0.1 * random.normal(size=RATE // 2), RATE))
    speech = np.sin(np.arange(2 * RATE) * np.pi / 20).astype(np.float32)
    mix = noise.mixed(speech, file, snr, random)
    part = speech * (mix @ speech) / (speech @ speech)
    assert 20 * np.log10(np.linalg.norm(part) / np.linalg.norm(mix - part)) == pytest.approx(snr, abs=0.2)


def test_generated_sentences_are_distinct_and_of_every_length():
    sentences = generate(2000, 0)
    assert len({*sentences}) == 2000
    assert sentences[:10] == generate(10, 0)
    assert {len(sentence.split()) for sentence in sentences} >= {*range(1, 12)}
    assert not any("{" in sentence for sentence in sentences)


@pytest.mark.models
def test_the_full_loss_from_the_command_line_gives_a_bridge_that_runs(cli, checkpoint):
    save_dataset("data", videos=["a"])
    save_sound("noise/hiss/1.wav", np.random.default_rng(0).normal(0, 0.1, RATE))
    referrer = checkpoint("referformer_resnet50")
    settings = "--ear whisper-tiny --voice en_US-john-medium --snr 30 40 --epochs 1 --short-side 48 --workers 1"
    outcome = cli(
        "train", "bridge", "--refer", referrer, "--data", "data", "--noise", "noise", "--out", "b", *settings.split()
    )
    assert (outcome.code, about(Path("b")).noise_classes) == (0, ["hiss"])
    assert b"training/matching" in next(Path("b.training/tensorboard").glob("events.*")).read_bytes()
    Path("r.toml").write_text(f'[steps.a]\nrefer = "{referrer.as_posix()}"\nlisten = "b"\nshort_side = 48')
    [answer] = sayseg.run("data/valid/JPEGImages/a", speech=DEMO / "query.wav", recipe="r.toml")
    assert "jacket" in answer.heard
    assert len(answer.track.masks) == 6
