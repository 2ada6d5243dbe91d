"""results.json: what became of each query, and where each step's track is kept.

A finished video gets a small note of its own. The notes count as results at once, and are merged into the file later,
so neither a kill nor another process in the same folder loses any.
"""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from filelock import BaseFileLock, FileLock

from sayseg.errors import InputError, UsageError
from sayseg.pipeline.cache import Cache, key_of
from sayseg.pipeline.files import natural, write_json
from sayseg.stages.track import Track

FORMAT = 1
FILE = "results.json"

_SIGNATURE = "sayseg_results"
_NOTES = ".finished"


def is_output(folder: Path) -> bool:
    """Whether a run wrote this folder."""
    if not (folder / FILE).is_file():
        return False
    with (folder / FILE).open("rb") as stream:
        return f'"{_SIGNATURE}"'.encode() in stream.read(64)


class Results:
    def __init__(self, folder: Path) -> None:
        """Read what earlier runs recorded. A damaged file records nothing."""
        self.folder = folder
        try:
            self.videos: dict[str, Any] = (
                json.loads((folder / FILE).read_bytes())["videos"] if is_output(folder) else {}
            )
        except (ValueError, LookupError):
            self.videos = {}
        self.notes = sorted((folder / _NOTES).glob("*.json"))
        for file in self.notes:
            with suppress(FileNotFoundError, ValueError):
                self.videos |= json.loads(file.read_bytes())
        self._document: tuple[str, dict[str, Any]] | None = None

    @classmethod
    def of_run(cls, folder: Path) -> Self:
        if not is_output(folder):
            raise UsageError(f"{folder} holds no sayseg run")
        return cls(folder)

    def require_reached(self, video: str) -> None:
        """A run that was stopped may leave an earlier run's masks for the videos that it did not reach."""
        if video not in self.videos and is_output(self.folder):
            raise InputError(f"the run in {self.folder} did not get to {video}: run the same command again")

    @property
    def steps(self) -> dict[str, Any]:
        """Each step's settings. Raises ``UsageError`` unless all the videos ran one recipe."""
        recipes = [video["recipe"] for video in self.videos.values()]
        if not recipes:
            raise UsageError(f"{self.folder} holds no finished sayseg run, so it has no steps")
        if any(recipe != recipes[0] for recipe in recipes):
            raise UsageError(f"the videos in {self.folder} ran different recipes, so they have no steps in common")
        return recipes[0]

    def document(self, video: str) -> dict[str, Any] | None:
        """Return the video's file of final tracks, which also has its frames' names and times."""
        if video not in self.videos or not (file := self.folder / "tracks" / f"{video}.json").is_file():
            return None
        try:
            if not self._document or self._document[0] != video:
                self._document = video, json.loads(file.read_bytes())
        except ValueError as error:
            raise InputError(f"{file} is damaged: run the same command again") from error
        return self._document[1]

    def tracks(self, video: str, step: str | None = None) -> dict[str, Track]:
        """Return a step's tracks from the cache, or the final ones, by query id. Failed queries have none."""
        if (document := self.document(video)) is None:
            return {}
        record = self.videos[video]
        if step is None or step == [*record["recipe"]][-1]:
            return {id_: Track.from_json(track) for id_, track in document["tracks"].items()}
        if step not in record["recipe"]:
            raise UsageError(f"there is no step {step!r}: the run has {', '.join(record['recipe'])}")
        cache = Cache(self.folder / record["cache"])
        stored = {id_: cache.get("tracks", record["queries"][id_]["steps"][step]["key"]) for id_ in document["tracks"]}
        if None in stored.values():
            raise InputError(f"{cache.root} no longer has step {step} of {video}: run the same command again")
        return {id_: Track.from_json(track) for id_, track in stored.items()}


def note(folder: Path, video: str, record: Mapping[str, Any]) -> None:
    write_json(folder / _NOTES / f"{key_of(video)}.json", {video: record})


def publish(folder: Path, forget: Collection[str] = ()) -> Results:
    """Merge the notes into results.json, without these videos."""
    with locked(folder):
        results = Results(folder)
        kept = sorted(results.videos.keys() - forget, key=lambda name: (natural(name), name))
        results.videos = {name: results.videos[name] for name in kept}
        write_json(folder / FILE, {_SIGNATURE: FORMAT, "videos": results.videos}, indent=1)
        for file in results.notes:
            file.unlink()
    return results


def locked(folder: Path) -> BaseFileLock:
    return FileLock(folder / _NOTES / "lock")
