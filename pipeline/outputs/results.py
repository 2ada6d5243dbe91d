"""A run's results. Every command reads an output folder through this."""

import json
import logging
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from sayseg.errors import InputError, SaysegError, UsageError
from sayseg.pipeline.cache import DiskCache
from sayseg.pipeline.files import checksum_of, natural_order, stamp_of
from sayseg.pipeline.outputs import layout
from sayseg.pipeline.outputs.due import Due, read_due
from sayseg.pipeline.outputs.earlier_formats import noted_records, videos_with_ledgers
from sayseg.pipeline.outputs.records import VideoRecord
from sayseg.pipeline.outputs.stored import StoredVideo, read_stored, stored_of
from sayseg.pipeline.outputs.tracks_file import TracksFile
from sayseg.pipeline.outputs.transaction import finish_all, moving
from sayseg.stages.track import Track

_RECORDS = f"{layout.STATE}/records"

log = logging.getLogger(__name__)


@dataclass
class Results:
    folder: Path
    stored: Mapping[str, StoredVideo]
    """By the video's name, in natural order."""
    due: Mapping[str, Due]
    """Some of these may have been made since."""
    damaged: Collection[Path] = ()
    """Records that cannot be read."""
    stamp: str = ""
    """Of the records' files, when they were read."""
    _tracks_file: TracksFile | None = field(default=None, init=False)

    @classmethod
    def open(cls, folder: Path) -> Self:
        """A folder that no run wrote has no results. One of a newer format is refused before anything is touched."""
        layout.require_known_format(folder / layout.RESULTS, layout.format_of(folder))
        published = _published(folder)
        finish_all(folder)
        due = read_due(folder)  # before the records, for a run that ends while they are read
        stamp = stamp_of(folder / _RECORDS)
        files = {file: read_stored(file) for file in (folder / _RECORDS).glob("*.json")}
        stored = {each.name: each for each in files.values() if each}
        for name, record in (published.get("videos", {}) | noted_records(folder)).items():
            if name not in stored and ".." not in name.split("/"):
                with suppress(ValidationError):
                    stored[name] = StoredVideo(name=name, record=record)
        if due is None:
            forgotten = [name for name in videos_with_ledgers(folder) if name not in stored]
            due = dict.fromkeys([*published.get("unfinished", ()), *forgotten], Due())
        due |= read_due(folder) or {}  # and after them, for one that starts
        damaged = {file for file, each in files.items() if not each}
        damaged -= {layout.state_path(folder, "records", name) for name in stored if damaged}
        return cls(folder, {name: stored[name] for name in sorted(stored, key=_naturally)}, due, damaged, stamp)

    @classmethod
    def of_run(cls, folder: Path) -> Self:
        if not layout.is_output(folder):
            raise UsageError(f"{folder} holds no sayseg run")
        return cls.open(folder)

    def refreshed(self) -> Self:
        """Return the folder's present results. The records are read again only if one has changed."""
        finish_all(self.folder)
        if stamp_of(self.folder / _RECORDS) != self.stamp:
            return self.open(self.folder)
        return replace(self, due=read_due(self.folder) or {})

    def __getitem__(self, video: str) -> VideoRecord:
        return self.stored[video].record

    def unfinished(self) -> dict[str, str]:
        """Say, for each video that a run set out to make and did not, why not."""
        return {
            name: f"failed on {name} ({due.error})" if due.error else f"did not get to {name}"
            for name, due in self.due.items()
            if name not in self.stored or self.stored[name].request != due.request
        }

    def only_lacks_additions(self, video: str) -> bool:
        """Whether an unfinished video's result is still current, as the run was only to add queries to it."""
        return self.due[video].only_adds and video in self.stored

    def mixture(self) -> str | None:
        """Say how the videos' settings differ, if they do."""
        made = [
            (f"{name}/{id_}" if query.settings else name, query.settings or stored.record)
            for name, stored in self.stored.items()
            for id_, query in stored.record.answered.items()
        ]
        for name, settings in dict(made[1:]).items():
            if differences := made[0][1].differences(settings):
                return f"{made[0][0]} and {name} were made with different settings ({'; '.join(differences)})"
        return None

    def current(self, wanted: Collection[str] | None, *, mixed: bool, gaps: bool, remedy: str = "") -> Self:
        """Return the results of these videos, or of all, if they are whole and of one run. Else raise ``InputError``.

        With ``gaps``, a video that has no current result is left out. ``remedy`` names the option for that.
        With ``mixed``, whatever result each video has is taken.
        """
        unfinished = self.unfinished()
        names = [*{**self.stored, **unfinished}] if wanted is None else wanted
        missing = {name: why for name in names if (why := self._gap(name, unfinished, mixed))}
        missing |= {str(file): f"has a damaged record, {file}" for file in self.damaged if wanted is None}
        if missing:
            others = f", and {len(missing) - 1} more video(s) have no current result" * (len(missing) > 1)
            cause = f"the run in {self.folder} {next(iter(missing.values()))}{others}"
            if not gaps:
                advice = "run the same command again, on all the videos" + f", or pass {remedy}" * bool(remedy)
                if not mixed and missing.keys() & unfinished.keys() & self.stored.keys():
                    advice += ", or pass --mixed to take the earlier results"
                raise InputError(f"{cause}: {advice}")
            log.warning("%s, so %d of %d videos have gaps", cause, len(missing), len(names))
        still_current = {name for name in unfinished if self.only_lacks_additions(name)}
        taken = (name for name in names if name not in missing or name in still_current)
        kept = replace(self, stored={name: self.stored[name] for name in taken}, due={})
        if not mixed and (mixture := kept.mixture()):
            raise InputError(f"in {self.folder}, {mixture}: run them all the same way, or pass --mixed")
        return kept

    def require_no_stale_edit(self, video: str) -> None:
        for path in (stored := self.stored[video]).stale_edits():
            if checksum_of(self.folder / path) == stored.edits[path].checksum:
                raise InputError(
                    f"{self.folder / path} is your mask for an earlier result: move it away and run the same command "
                    "again, give it as a correction, or pass --mixed to use it as it is"
                )

    @contextmanager
    def undisturbed(self) -> Iterator[None]:
        """Refuse whatever was read inside, if a run has replaced one of the videos since the folder was opened."""
        try:
            yield
        except SaysegError, OSError:
            self._require_unchanged()
            raise
        self._require_unchanged()

    def tracks_file(self, video: str) -> TracksFile:
        """The video must have an answered query."""
        if not self._tracks_file or self._tracks_file.video != video:
            self._tracks_file = TracksFile.read(self.folder, video, self.stored[video].tracks)
        return self._tracks_file

    def tracks(self, video: str, step: str | None = None) -> dict[str, Track]:
        """Return a step's tracks from the cache, or the final ones, by query id. Failed queries have none."""
        return {id_: self.track(video, id_, step) for id_ in (self[video].answered if video in self.stored else ())}

    def track(self, video: str, id_: str, step: str | None = None) -> Track:
        """It lies on the frames of the video's tracks file."""
        query, final = self[video].queries[id_], self.tracks_file(video)
        if step is None or step == [*query.steps][-1]:
            if id_ not in final.tracks:
                raise InputError(f"the tracks of {video} lack query {id_}: run the same command again")
            return final.tracks[id_]
        if step not in query.steps:
            raise UsageError(f"there is no step {step!r}: the run has {', '.join(query.steps)}")
        cache = DiskCache(self.folder / (query.settings or self[video]).cache)
        if not (cached := cache.get("tracks", query.steps[step].key)):
            raise InputError(f"{cache.root} no longer has step {step} of {video}: run the same command again")
        return Track.from_json(cached).shifted(final.indices_of(query).start, len(final.frames))

    def _gap(self, video: str, unfinished: Mapping[str, str], mixed: bool) -> str | None:
        if video not in self.stored or (video in unfinished and not mixed):
            return unfinished.get(video, f"did not get to {video}")
        if self[video].answered and not (self.folder / layout.tracks_path(video)).exists():
            return f"has lost {layout.tracks_path(video)}"
        return None

    def _require_unchanged(self) -> None:
        # In this order: a move that ends in between has changed its record.
        changed = [name for name in moving(self.folder) if name in self.stored]
        if stamp_of(self.folder / _RECORDS) != self.stamp:
            now = {name: stored_of(self.folder, name) or stored for name, stored in self.stored.items()}
            changed += [name for name, stored in self.stored.items() if now[name].revision != stored.revision]
        if changed:
            raise InputError(f"a run replaced {changed[0]} in {self.folder} while it was being read: try again")


def _published(folder: Path) -> dict[str, Any]:
    """What results.json says. It counts only for videos that have no record of their own."""
    try:
        document = json.loads((folder / layout.RESULTS).read_bytes())
        layout.require_known_format(folder / layout.RESULTS, document[layout.SIGNATURE])
        return document if isinstance(document["videos"], dict) else {}
    except OSError, ValueError, LookupError, TypeError:
        return {}


def _naturally(name: str) -> tuple[list[str | int], str]:
    return natural_order(name), name
