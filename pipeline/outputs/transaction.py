"""Replacing all of a video's files together, without losing any that is the user's.

The new files are drafted in a hidden folder. Writing ``commit.json`` beside them decides the replacement: until then
the earlier result stands untouched, and from then on whoever opens the folder moves the rest into place.
"""

import errno
import logging
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from pydantic import BaseModel

from sayseg.pipeline.files import atomic_file, checksum_of, read_own_json, write_json
from sayseg.pipeline.outputs.earlier_formats import infer_checksums, remove_ledger
from sayseg.pipeline.outputs.layout import EDITED, STATE, script_path, state_path, video_lock
from sayseg.pipeline.outputs.records import to_json
from sayseg.pipeline.outputs.stored import Checksums, Edit, OutputPath, StoredVideo, read_checksums, write_stored

_COMMIT = "commit.json"

log = logging.getLogger(__name__)


class _Commit(BaseModel):
    """It holds all that the move needs, so that a killed move can be repeated."""

    stored: StoredVideo
    """The new record, still with the earlier edits."""
    earlier: StoredVideo | None
    old: Checksums
    new: Checksums
    read: list[OutputPath]
    """The files that the run reads."""
    seeds: list[OutputPath]
    """Those of them that were given as the mask of their own query."""


@contextmanager
def locked(root: Path, video: str) -> Iterator[None]:
    """Hold the video's lock, having finished whatever a killed run left."""
    with video_lock(root, video):
        _finish(root, state_path(root, "drafts", video, ""))
        yield


def finish_all(root: Path) -> None:
    """Wait for the moves that are going on, and finish those that were killed."""
    for video in moving(root):
        with locked(root, video):
            pass


def moving(root: Path) -> list[str]:
    """Return the videos whose new files are committed, and not yet all in place."""
    commits = map(read_own_json, (root / STATE).glob(f"drafts/*/{_COMMIT}"))
    return [decided["stored"]["name"] for decided in commits if decided]


def is_moving(root: Path, video: str) -> bool:
    return (state_path(root, "drafts", video, "") / _COMMIT).exists()


@contextmanager
def drafting(root: Path, video: str) -> Iterator[Path]:
    """Give a folder for the video's new files, laid out like the output folder. Hold the video's lock."""
    (draft := state_path(root, "drafts", video, "")).mkdir(parents=True)
    try:
        yield draft
    finally:
        if not is_moving(root, video):
            shutil.rmtree(draft, ignore_errors=True)


def commit(
    root: Path,
    draft: Path,
    stored: StoredVideo,
    new: Checksums,
    read: Collection[str],
    seeds: Collection[str],
    earlier: StoredVideo | None,
) -> None:
    """Make the drafted files the video's, and ``stored`` its record."""
    if (old := read_checksums(root, stored.name)) is None:
        old = infer_checksums(root, stored.name)
    # Whatever would stop the move must show now, while the earlier result is whole.
    for folder in {(root / path).parent for path in new}:
        folder.mkdir(parents=True, exist_ok=True)
    for folder in {(root / path).parent for path in old | new}:
        if folder.is_dir() and not os.access(folder, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(folder))
    decided = _Commit(stored=stored, earlier=earlier, old=old, new=new, read=[*read], seeds=[*seeds])
    write_json(draft / _COMMIT, to_json(decided))
    _move_in(root, draft, decided)


def set_aside(root: Path, path: str) -> None:
    """Move a file that the user changed out of the way, to a name that nothing has."""
    place = next(place for number in count(1) if not os.path.lexists(place := root / EDITED / str(number) / path))
    place.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(root / path, place)
    log.warning("%s may hold changes of yours, so it was moved to %s", root / path, place)


def _finish(root: Path, draft: Path) -> None:
    if not draft.exists():
        return
    if decided := read_own_json(draft / _COMMIT, _Commit.model_validate):
        _move_in(root, draft, decided)
    else:  # it was never committed
        shutil.rmtree(draft)


def _move_in(root: Path, draft: Path, decided: _Commit) -> None:
    video, edits = decided.stored.name, {}
    paths = {**decided.stored.edits, **decided.old, **decided.new}
    for path in paths:
        if edit := _move_file(root, draft, path, decided):
            edits[path] = edit
    for folder in {Path(path).parent for path in paths.keys() - decided.new.keys()}:
        _remove_empty(root, folder)
    (root / script_path(video, "scores")).unlink(missing_ok=True)
    write_json(state_path(root, "checksums", video), decided.new)
    write_stored(root, stored := decided.stored.model_copy(update={"edits": edits}))
    remove_ledger(root, video)
    (draft / _COMMIT).unlink()
    shutil.rmtree(draft)
    if edits:
        stale = stored.stale_edits()
        remark = f"; {len(stale)} of them were made for an earlier result" * bool(stale)
        example = root / (stale or [*edits])[0]
        log.warning("%s: kept %d mask(s) that you changed or gave, such as %s%s", video, len(edits), example, remark)


def _move_file(root: Path, draft: Path, path: str, decided: _Commit) -> Edit | None:
    """Bring one path up to date. A mask that is the user's stays where it is, and is returned."""
    present, old, new = checksum_of(root / path), decided.old.get(path), decided.new.get(path)
    is_drafted = new is not None and (draft / path).exists()
    if new and not is_drafted:  # it was moved before a kill
        old = new
    edit = decided.stored.edits.get(path)
    edit = edit if edit and edit.checksum == present else None
    is_read = path in decided.read
    is_changed = edit.is_changed if edit else present not in (None, old) and (present != new or is_read)
    if present and path.startswith("masks/") and (is_changed or is_read):
        made_for = edit.made_for if edit else decided.earlier.masks_under(path) if decided.earlier else None
        if path in decided.seeds or present == new:
            made_for = decided.stored.masks_under(path)
        return Edit(checksum=present, is_changed=is_changed, made_for=made_for)
    if is_drafted and present != new:
        if is_changed:
            set_aside(root, path)
        _move(draft / path, root / path)
    elif not new and not is_changed:
        with suppress(FileNotFoundError, NotADirectoryError):
            (root / path).unlink()
    return None


def _move(drafted: Path, file: Path) -> None:
    try:
        drafted.replace(file)
    except OSError:  # its folder is a link to another disk, or was removed since the commit
        with atomic_file(file) as copy:
            shutil.copyfile(drafted, copy)


def _remove_empty(root: Path, folder: Path) -> None:
    """Remove a query's or a video's folder that has become empty. Other runs may be about to fill those above it."""
    if folder.parts[0] == "masks":
        with suppress(OSError):
            (root / folder).rmdir()
            (root / folder.parent).rmdir()
