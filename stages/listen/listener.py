"""Listening to a recording, whichever model does it. Results are cached, to serve any number of videos."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from sayseg.errors import InputError
from sayseg.stages.listen.audio import RATE, Speech, read_sound
from sayseg.stages.listen.hearing import Hearing
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Memory
from sayseg.weights.catalogue import WAV2VEC2, WHISPER

LISTENERS = {**WHISPER, "wav2vec2": WAV2VEC2}
DEFAULT = "whisper-small.en"

_VERSION = 2
_LONGEST_SPEECH = 29  # seconds: within Whisper's window, and far more words than a text model reads


class Recogniser(Protocol):
    def hear(self, speech: Speech) -> Hearing | None:
        """Return None if the sound is not speech."""
        ...


def decided_by(listener: str, recording: Path, memory: Memory) -> Any:
    if not recording.is_file():
        raise InputError(f"there is no recording {recording}")
    return [_VERSION, str(LISTENERS[listener]), memory.digest([recording])]


def transcript(listener: str, recording: Path, memory: Memory, runtime: Runtime) -> str:
    """Return what a recording says, or nothing if nobody speaks."""
    heard = hearing(listener, recording, memory, runtime)
    return next(iter(heard.guesses)) if heard else ""


def hearing(listener: str, recording: Path, memory: Memory, runtime: Runtime) -> Hearing | None:
    def compute() -> Any:
        heard = _listen(listener, recording, runtime)
        return heard.to_json() if heard else {}

    stored = memory.remember("hearings", [decided_by(listener, recording, memory), runtime.identity], compute)
    return Hearing.from_json(stored) if stored else None


def require_speech(listener: str, recording: Path, memory: Memory, runtime: Runtime) -> Hearing:
    if not (heard := hearing(listener, recording, memory, runtime)):
        raise InputError(f"no speech was found in {recording}")
    return heard


def _listen(listener: str, recording: Path, runtime: Runtime) -> Hearing | None:
    from sayseg.stages.listen.voice import VoiceDetector
    from sayseg.stages.listen.wav2vec2 import Wav2Vec2
    from sayseg.stages.listen.whisper import WhisperRecogniser

    speech = runtime.load(VoiceDetector).speech_in(read_sound(recording))
    if not len(speech.sound):
        return None
    if len(speech.sound) > _LONGEST_SPEECH * RATE:
        raise InputError(f"{recording} holds over {_LONGEST_SPEECH} s of speech: cut it down to the query")
    back_end: Callable[..., Recogniser] = WhisperRecogniser if listener in WHISPER else Wav2Vec2
    recogniser = runtime.load(back_end, LISTENERS[listener])
    with runtime.computing():
        return recogniser.hear(speech)
