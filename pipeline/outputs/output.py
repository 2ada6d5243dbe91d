"""The output folder: what is written into it, and which of its files are ours to remove."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sayseg.errors import UsageError
from sayseg.pipeline.answer import Answer
from sayseg.pipeline.cache import key_of
from sayseg.pipeline.files import write_json
from sayseg.pipeline.outputs.overlay import write_overlay
from sayseg.pipeline.outputs.results import FILE, is_output
from sayseg.pipeline.report.scripts import FOLDER, PAGE, script_of
from sayseg.pipeline.report.stills import write_stills
from sayseg.stages.mask_files import write_masks
from sayseg.stages.query import require_plain_name
from sayseg.stages.step import Memory
from sayseg.stages.video import Video

FORMAT = 1
OPTIONAL = ("masks", "overlays")
FOLDERS = (*OPTIONAL, "tracks", FOLDER)


def require_claimable(root: Path) -> None:
    if root.exists() and not root.is_dir():
        raise UsageError(f"{root} is a file, and --out needs a folder")
    # In this order, because another shard may be starting, and results.json is the first thing it writes.
    if (taken := [name for name in (*FOLDERS, FILE, PAGE) if _holds_something(root / name)]) and not is_output(root):
        raise UsageError(f"{root / taken[0]} was not written by sayseg and could be overwritten: use another --out")


class Output:
    def __init__(self, root: Path, kinds: Collection[str]) -> None:
        self._root, self._kinds = root, sorted(kinds)

    def write(self, video: Video, answers: Sequence[Answer], memory: Memory) -> None:
        """Write the video's masks, overlay, tracks and stills, unless they are there already and untouched."""
        answers = [answer for answer in answers if answer.error is None]
        if not answers:
            self.remove(video.name)
            return
        tracks = {answer.query.id: answer.track.to_json() for answer in answers}
        document: dict[str, Any] = {"sayseg_tracks": FORMAT, "video": video.name, "frames": list(video.frames)}
        document |= {"times": list(video.times), "tracks": tracks}
        asked = [[answer.query.text or answer.heard, answer.keys] for answer in answers]
        content = key_of([document, self._kinds, video.digest, asked])
        ledger = {"ids": [*tracks], "frames": document["frames"], "kinds": self._kinds}
        if self._read_ledger(video.name).get("stamp") == self._stamp(video.name, ledger, content):
            return
        self.remove(video.name)
        # The ledger goes first, so that whatever a killed run leaves behind is known to be ours.
        write_json(self._ledger_path(video.name), ledger)
        for answer in answers if "masks" in self._kinds else ():
            write_masks(self._root / "masks" / video.name / answer.query.id, answer.track, video.frames)
        write_json(self._root / "tracks" / f"{video.name}.json", document)
        write_stills(self._root, video, answers, memory)
        if "overlays" in self._kinds:
            write_overlay(self._root / "overlays" / f"{video.name}.mp4", video, answers)
        write_json(self._ledger_path(video.name), ledger | {"stamp": self._stamp(video.name, ledger, content)})

    def remove(self, video: str) -> None:
        """Remove the files that were written for a video, and no others."""
        if not (ledger := self._read_ledger(video)):
            return
        for file in (*self._files(video, ledger), self._root / script_of(video, "scores")):
            file.unlink(missing_ok=True)
        masks = self._root / "masks" / video
        for folder in (*(masks / id_ for id_ in ledger["ids"]), masks):
            with suppress(OSError):  # it holds something else
                folder.rmdir()
        self._ledger_path(video).unlink()

    def _files(self, video: str, ledger: Mapping[str, Any]) -> Iterator[Path]:
        yield self._root / "tracks" / f"{video}.json"
        yield self._root / script_of(video, "stills")
        if "overlays" in ledger["kinds"]:
            yield self._root / "overlays" / f"{video}.mp4"
        for id_ in ledger["ids"] if "masks" in ledger["kinds"] else ():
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
            return ledger if "kinds" in ledger and not any("/" in frame for frame in ledger["frames"]) else {}
        except (FileNotFoundError, ValueError, LookupError, UsageError):
            return {}


def _holds_something(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists()
