from pathlib import Path

import numpy as np
import pytest

import sayseg
from sayseg.pipeline.cache import DiskCache
from sayseg.stages.listen import listener
from sayseg.stages.listen.audio import RATE, read_sound
from sayseg.stages.listen.recording import Recording
from sayseg.stages.refer.wording import clean
from sayseg.stages.refer.zeroshot.step import ZeroShot
from sayseg.stages.runtime import Runtime

from samples import DEMO, clip, save_sound

pytestmark = pytest.mark.models

SAID = "the man in the red and blue jacket"
VOICE = read_sound(DEMO / "query.wav")
TIME = np.arange(3 * RATE) / RATE


def heard(file, name=ZeroShot(refer="zeroshot").listen):  # noqa: B008
    heard = listener.recognise(name, Recording(Path(file)), DiskCache(Path("cache")), Runtime().resolve())
    return clean(next(iter(heard.hypotheses)) if heard else "")


@pytest.mark.parametrize(
    ("name", "codec", "rate", "samples"),
    [
        ("a.mp3", "libmp3lame", 44_100, VOICE),
        ("right.wav", "pcm_s16le", 44_100, np.stack([0 * VOICE, VOICE])),
        ("a.m4a", "aac", 48_000, np.stack([VOICE, -VOICE])),
        ("a.webm", "libopus", 48_000, VOICE),
        ("a.flac", "flac", 96_000, VOICE / 300),
        ("phone.wav", "pcm_mulaw", 8_000, VOICE),
        ("late.wav", "pcm_s16le", 16_000, np.pad(VOICE, (40 * RATE, 5 * RATE))),
    ],
)
def test_any_recording_gives_the_same_words(name, codec, rate, samples):
    assert heard(save_sound(name, samples, RATE, codec, rate)) == SAID


def test_wav2vec2_is_a_listener_too():
    assert heard(DEMO / "query.wav", "wav2vec2").endswith("in the red and blue jacket")


def test_a_single_word_is_speech():
    assert heard(save_sound("a.wav", VOICE[int(1.45 * RATE) :])).endswith("jacket")


@pytest.mark.parametrize(
    "samples",
    [0 * TIME, np.zeros(3), np.random.default_rng(0).normal(0, 0.1, len(TIME)), np.sin(2 * np.pi * 220 * TIME)],
)
def test_a_recording_without_speech_is_an_error(samples):
    [answer] = sayseg.run(clip()[0], speech=save_sound("quiet.wav", samples))
    assert answer.error == "no speech was found in quiet.wav"


def test_a_speech_is_not_cut_short():
    with pytest.raises(sayseg.InputError, match="cut it down"):
        heard(save_sound("long.wav", np.tile(VOICE, 16)))


def test_a_file_that_is_no_recording_is_named():
    Path("a.wav").write_text("<html>")
    with pytest.raises(sayseg.InputError, match=r"a\.wav cannot be read"):
        heard("a.wav")
