"""Listening to a recording, whichever model does it. Results are cached, to serve any number of videos."""

from collections.abc import Callable
from typing import Any

from sayseg.errors import InputError
from sayseg.stages.listen.audio import RATE
from sayseg.stages.listen.recognition import Recognition
from sayseg.stages.listen.recording import Recording
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Cache
from sayseg.weights.catalogue import WAV2VEC2, WHISPER

LISTENERS = {**WHISPER, "wav2vec2": WAV2VEC2}
DEFAULT = "whisper-small.en"

_VERSION = 2
_LONGEST_SPEECH = 29  # seconds: within Whisper's window, and far more words than a text model reads


def cache_key(listener: str, recording: Recording, cache: Cache) -> Any:
    return [_VERSION, str(LISTENERS[listener]), recording.cache_key(cache)]


def recognise(listener: str, recording: Recording, cache: Cache, runtime: Runtime) -> Recognition | None:
    def compute() -> Any:
        heard = _listen(listener, recording, cache, runtime)
        return heard.to_json() if heard else {}

    stored = cache.get_or_compute("hearings", [cache_key(listener, recording, cache), runtime.identity], compute)
    return Recognition.from_json(stored) if stored else None


def require_speech(listener: str, recording: Recording, cache: Cache, runtime: Runtime) -> Recognition:
    if not (heard := recognise(listener, recording, cache, runtime)):
        raise InputError(f"no speech was found in {recording.file}")
    return heard


def _listen(listener: str, recording: Recording, cache: Cache, runtime: Runtime) -> Recognition | None:
    from sayseg.stages.listen.voice import VoiceDetector
    from sayseg.stages.listen.wav2vec2 import Wav2Vec2
    from sayseg.stages.listen.whisper import WhisperRecogniser

    speech = runtime.load(VoiceDetector).speech_in(recording.read(cache))
    if not len(speech.sound):
        return None
    if len(speech.sound) > _LONGEST_SPEECH * RATE:
        raise InputError(f"{recording.file} holds over {_LONGEST_SPEECH} s of speech: cut it down to the query")
    back_end: Callable[..., WhisperRecogniser | Wav2Vec2] = WhisperRecogniser if listener in WHISPER else Wav2Vec2
    recogniser = runtime.load(back_end, LISTENERS[listener])
    with runtime.computing():
        return recogniser.hear(speech)
