"""The output folder: what is written into it, and which of its files are ours to remove."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sayseg.errors import UsageError
from sayseg.pipeline.answer import Answer
from sayseg.pipeline.cache import key_of
from sayseg.pipeline.files import write_json
from sayseg.pipeline.overlay import write_overlay
from sayseg.stages.mask import Pixels
from sayseg.stages.query import require_plain_name
from sayseg.stages.video import Video

FORMAT = 1
FOLDERS = ("masks", "overlays", "tracks")

_RESULTS = "results.json"
_SIGNATURE = b'"sayseg_results"'


def is_output(folder: Path) -> bool:
    """Whether a run wrote this folder."""
    if not (folder / _RESULTS).is_file():
        return False
    with (folder / _RESULTS).open("rb") as stream:
        return _SIGNATURE in stream.read(64)


class Output:
    def __init__(self, root: Path, videos: Sequence[str]) -> None:
        """Claim the folder for a run on these videos. What earlier runs wrote for other videos stays."""
        self._root = root
        self._videos: dict[str, Any] = {}
        if root.exists() and not root.is_dir():
            raise UsageError(f"{root} is a file, and --out needs a folder")
        if is_output(root):
            with suppress(ValueError, LookupError):
                self._videos = json.loads((root / _RESULTS).read_bytes())["videos"]
        elif taken := [name for name in (*FOLDERS, _RESULTS) if _holds_something(root / name)]:
            raise UsageError(f"{root / taken[0]} was not written by sayseg and could be overwritten: use another --out")
        for name in videos:
            self._videos.pop(name, None)
        self.save_results()

    def save_results(self) -> None:
        write_json(self._root / _RESULTS, {"sayseg_results": FORMAT, "videos": self._videos}, indent=1)

    def record(self, name: str, answers: Sequence[Answer], about: Mapping[str, Any]) -> None:
        self._videos[name] = {**about, "queries": {answer.query.id: answer.to_json() for answer in answers}}

    def write(self, video: Video, answers: Sequence[Answer]) -> None:
        """Write the video's masks, overlay and tracks, unless they are there already and untouched."""
        answers = [answer for answer in answers if answer.error is None]
        if not answers:
            self.remove(video.name)
            return
        tracks = {answer.query.id: answer.track.to_json() for answer in answers}
        document = {"sayseg_tracks": FORMAT, "video": video.name, "frames": list(video.frames), "tracks": tracks}
        content = key_of([document, video.digest, [answer.query.text or answer.heard for answer in answers]])
        ledger = {"ids": [*tracks], "frames": document["frames"]}
        if self._read_ledger(video.name).get("stamp") == self._stamp(video.name, ledger, content):
            return
        self.remove(video.name)
        # The ledger goes first, so that whatever a killed run leaves behind is known to be ours.
        write_json(self._ledger_path(video.name), ledger)
        for answer in answers:
            folder = self._root / "masks" / video.name / answer.query.id
            folder.mkdir(parents=True, exist_ok=True)
            for index, frame in enumerate(video.frames):
                (folder / f"{frame}.png").write_bytes(_png(answer.track.pixels(index)))
        write_json(self._root / "tracks" / f"{video.name}.json", document)
        write_overlay(self._root / "overlays" / f"{video.name}.mp4", video, answers)
        write_json(self._ledger_path(video.name), ledger | {"stamp": self._stamp(video.name, ledger, content)})

    def remove(self, video: str) -> None:
        """Remove the files that were written for a video, and no others."""
        if not (ledger := self._read_ledger(video)):
            return
        for file in self._files(video, ledger):
            file.unlink(missing_ok=True)
        masks = self._root / "masks" / video
        for folder in (*(masks / id_ for id_ in ledger["ids"]), masks):
            with suppress(OSError):  # it holds something else
                folder.rmdir()
        self._ledger_path(video).unlink()

    def _files(self, video: str, ledger: Mapping[str, Any]) -> Iterator[Path]:
        yield self._root / "tracks" / f"{video}.json"
        yield self._root / "overlays" / f"{video}.mp4"
        for id_ in ledger["ids"]:
            folder = self._root / "masks" / video / id_
            yield from (folder / f"{frame}.png" for frame in ledger["frames"])

    def _stamp(self, video: str, ledger: Mapping[str, Any], content: str) -> str:
        try:
            return key_of(
                [content, [((s := file.stat()).st_size, s.st_mtime_ns) for file in self._files(video, ledger)]]
            )
        except FileNotFoundError:
            return "incomplete"

    def _ledger_path(self, video: str) -> Path:
        return self._root / ".written" / f"{video}.json"

    def _read_ledger(self, video: str) -> dict[str, Any]:
        try:
            ledger = json.loads(self._ledger_path(video).read_bytes())
            for name in ledger["ids"]:
                require_plain_name(name, "query id")
            return ledger if not any("/" in frame for frame in ledger["frames"]) else {}
        except (FileNotFoundError, ValueError, LookupError, UsageError):
            return {}


def _holds_something(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists()


def _png(pixels: Pixels) -> bytes:
    return cv2.imencode(".png", np.ascontiguousarray(pixels) * np.uint8(255))[1].tobytes()
