"""What the report shows of one video: small pictures of some frames, every step's masks on them, and the recordings."""

from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sayseg.errors import InputError
from sayseg.pipeline.files import atomic_file
from sayseg.pipeline.outputs.answer import Answer
from sayseg.pipeline.outputs.layout import script_path
from sayseg.pipeline.outputs.report.scripts import write_script
from sayseg.stages.listen.audio import read_sound, write_sound
from sayseg.stages.step import Cache
from sayseg.stages.track import Track
from sayseg.stages.video import Picture, Video

_SIDE = 512
_SPREAD = 100  # frames shown beside the keyframes


def write_stills(out: Path, draft: Path, video: Video, answers: Sequence[Answer], content: str, cache: Cache) -> None:
    """``content`` lets a page tell whether they are of the result that it lists. Recordings go to ``out``."""
    length, tracks = len(video.frames), [track for answer in answers for track in answer.steps.values()]
    shown = {*np.linspace(0, length - 1, min(length, _SPREAD)).round().astype(int).tolist()}
    shown |= {track.keyframe for track in tracks if track.keyframe is not None}
    shown |= {each.keyframe for answer in answers for each in answer.objects}
    shown |= {index for track in tracks if len(track.masks) <= _SPREAD for index in track.masks}
    indices = sorted(shown)
    queries = {
        answer.query.id: {
            "recording": _playable(out, answer.query.recording, cache),
            "steps": [[name, _outlines(track, indices)] for name, track in answer.steps.items()],
        }
        for answer in answers
    }
    data = {"size": video.size, "length": length, "shown": indices, "names": [video.frames[n] for n in indices]}
    data |= {"pictures": [*map(_jpeg, video.read(indices))], "queries": [*queries.items()]}
    write_script(draft / script_path(video.name, "stills"), data | {"content": content})


def _outlines(track: Track, shown: Sequence[int]) -> dict[str, Any]:
    return {
        "masks": [track.masks[index].counts if index in track.masks else None for index in shown],
        "confidences": [[index, round(mask.confidence, 3)] for index, mask in sorted(track.masks.items())],
        "keyframe": track.keyframe,
        "notes": dict(track.notes),
    }


def _jpeg(picture: Picture) -> str:
    scale = min(1, _SIDE / max(picture.shape[:2]))
    width, height = (max(1, round(scale * side)) for side in picture.shape[1::-1])
    small = cv2.cvtColor(cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2BGR)
    return b64encode(cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 70])[1].tobytes()).decode()


def _playable(out: Path, recording: str | Path | None, cache: Cache) -> str | None:
    """Browsers play few of the formats that FFmpeg reads. One copy serves every video that a recording is asked of."""
    with suppress(InputError):  # given masks need no recording
        if recording:
            if not (out / (name := f"report/{cache.digest([Path(recording)])}.wav")).is_file():
                with atomic_file(out / name) as draft:
                    write_sound(draft, read_sound(Path(recording)))
            return name
    return None
