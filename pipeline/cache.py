"""Results on disk, each under a hash of everything that decides it."""

import hashlib
import json
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from sayseg.errors import InputError
from sayseg.pipeline.files import atomic_file, write_json

FORMAT = 2
_READABLE = 1, 2  # format 2 added keys to tracks, which Track.from_json fills in

_KINDS = "devices|digests|hearings|noisy|objects|phrases|progress|proposals|states|takes|tracks|videos"
_ENTRY = re.compile(rf"({_KINDS})/([0-9a-f]{{2}})/\2[0-9a-f]{{30}}\.(?:json|wav|zip)")


def hash_of(cache_key: Any) -> str:
    return hashlib.sha256(json.dumps(cache_key, sort_keys=True).encode()).hexdigest()[:32]


class DiskCache:
    """Entries are JSON files, written atomically, so that runs may share a cache and be killed at any moment."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def get(self, kind: str, key: str) -> Any:
        """Return the stored value, or None if the entry is missing or damaged."""
        try:
            entry = json.loads(data := self.path(kind, key).read_bytes())
            check = zlib.crc32(data.partition(b'"value": ')[2].rstrip()[:-1])  # quicker than encoding it again
            return entry["value"] if entry["format"] in _READABLE and entry["check"] == check else None
        except FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError:
            return None

    def put(self, kind: str, key: str, value: Any) -> None:
        write_json(self.path(kind, key), {"format": FORMAT, "check": _check(value), "value": value})

    def get_or_compute(self, kind: str, cache_key: Any, compute: Callable[[], Any]) -> Any:
        key = hash_of(cache_key)
        if (value := self.get(kind, key)) is None:
            value = compute()
            self.put(kind, key, value)
        return value

    def save(self, kind: str, cache_key: Any, parts: Mapping[str, bytes]) -> None:
        with atomic_file(self.path(kind, hash_of(cache_key), ".zip")) as draft, ZipFile(draft, "w") as archive:
            for name, data in parts.items():
                archive.writestr(name, data)

    def load(self, kind: str, cache_key: Any) -> dict[str, bytes]:
        """A zip has its own checksums, so a damaged entry gives nothing, as a missing one does."""
        try:
            with ZipFile(self.path(kind, hash_of(cache_key), ".zip")) as archive:
                return {name: archive.read(name) for name in archive.namelist()}
        except OSError, BadZipFile:
            return {}

    def discard(self, kind: str, cache_key: Any) -> None:
        self.path(kind, hash_of(cache_key), ".zip").unlink(missing_ok=True)

    def digest(self, files: Sequence[Path]) -> str:
        """Hash the files' contents, reading them only if a path, size or time is new."""
        try:
            # The change time catches a file that was replaced by one of the same size and modification time.
            names = map(os.path.abspath, files)  # pathlib would take longer over this than the stat does
            stats = [
                (name, s.st_size, s.st_mtime_ns, s.st_ctime_ns)
                for name, s in zip(names, map(Path.stat, files), strict=True)
            ]
            return self.get_or_compute("digests", stats, lambda: hash_of([_sha256(file) for file in files]))
        except OSError as error:
            if error.filename not in map(str, files):  # the cache's own trouble, such as a full disk
                raise
            raise InputError(f"cannot read {error.filename}: {error.strerror}") from error

    def entries(self) -> dict[str, list[Path]]:
        """Return the files of each kind. Only names that we would have made are listed."""
        found = defaultdict(list)
        for file in sorted(self.root.glob("*/*/*")):
            if named := _ENTRY.fullmatch(file.relative_to(self.root).as_posix()):
                found[named[1]].append(file)
        return found

    def path(self, kind: str, key: str, suffix: str = ".json") -> Path:
        return self.root / f"{kind}/{key[:2]}/{key}{suffix}"


class ReadOnlyCache(DiskCache):
    """Reads a cache if there is one, and keeps new entries in this process only."""

    def __init__(self, root: Path | None = None) -> None:
        super().__init__(root or Path(os.devnull))
        self._new: dict[tuple[str, str], Any] = {}

    def get(self, kind: str, key: str) -> Any:
        return self._new.get((kind, key)) or super().get(kind, key)

    def put(self, kind: str, key: str, value: Any) -> None:
        self._new[kind, key] = value


def _check(value: Any) -> int:
    return zlib.crc32(json.dumps(value).encode())


def _sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
