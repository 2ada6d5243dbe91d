"""Turning a recording into words, whichever recogniser does it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from sayseg.errors import InputError
from sayseg.stages.listen.audio import RATE, Speech, read_sound
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Memory
from sayseg.weights.catalogue import WAV2VEC2, WHISPER

LISTENERS = {**WHISPER, "wav2vec2": WAV2VEC2}
DEFAULT = "whisper-small.en"

_VERSION = 2
_LONGEST_SPEECH = 29  # seconds: within Whisper's window, and far more words than a text model reads


class Recogniser(Protocol):
    def transcribe(self, speech: Speech) -> str:
        """Return the words, or nothing if the sound is not speech."""
        ...


def decided_by(listener: str, recording: Path, memory: Memory) -> Any:
    if not recording.is_file():
        raise InputError(f"there is no recording {recording}")
    return [_VERSION, str(LISTENERS[listener]), memory.digest([recording])]


def transcript(listener: str, recording: Path, memory: Memory, runtime: Runtime) -> str:
    """Return what a recording says, or nothing if nobody speaks. It is cached, to serve any number of videos."""
    key = [decided_by(listener, recording, memory), runtime.identity]
    return memory.remember("transcripts", key, lambda: _transcribe(listener, recording, runtime))


def _transcribe(listener: str, recording: Path, runtime: Runtime) -> str:
    from sayseg.stages.listen.voice import VoiceDetector
    from sayseg.stages.listen.wav2vec2 import Wav2Vec2
    from sayseg.stages.listen.whisper import WhisperRecogniser

    speech = runtime.load(VoiceDetector).speech_in(read_sound(recording))
    if not len(speech.sound):
        return ""
    if len(speech.sound) > _LONGEST_SPEECH * RATE:
        raise InputError(f"{recording} holds over {_LONGEST_SPEECH} s of speech: cut it down to the query")
    back_end: Callable[..., Recogniser] = WhisperRecogniser if listener in WHISPER else Wav2Vec2
    recogniser = runtime.load(back_end, LISTENERS[listener])
    with runtime.computing():
        return recogniser.transcribe(speech)
