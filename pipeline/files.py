"""Small habits with files that the whole pipeline shares."""

import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from sayseg.errors import UsageError

T = TypeVar("T")


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Give a draft to write, and move it to ``path`` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """Give a draft to fill, and make its entries those of ``folder``, which is empty or missing, once it is whole."""
    is_new = not folder.exists()  # one that exists stays itself: it may be a link, a mount or the working folder
    (draft := (folder.parent if is_new else folder) / f".{uuid.uuid4().hex}.partial").mkdir(parents=True)
    try:
        yield draft
        if not is_new:
            for entry in [*draft.iterdir()]:
                entry.rename(folder / entry.name)
        elif any(draft.iterdir()):
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def stamp_of(path: Path, suffixes: Collection[str] | None = None) -> str:
    """Hash the size and time of a file, or of the visible files in a folder, perhaps only those with some suffixes."""
    try:
        if path.is_dir():
            with os.scandir(path) as entries:
                files = [entry for entry in entries if not entry.name.startswith(".") and entry.is_file()]
            files = [e for e in files if suffixes is None or f".{e.name.rpartition('.')[2].lower()}" in suffixes]
            stats = sorted((entry.name, entry.stat()) for entry in files)
        else:
            stats = [("", path.stat())]
    except OSError:  # whoever reads it says why
        return "unreadable"
    return hashlib.sha256(ascii([(name, s.st_size, s.st_mtime_ns) for name, s in stats]).encode()).hexdigest()[:32]


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def checksum_of(file: Path) -> str | None:
    """Return None if there is nothing to lose: no file, or an empty one such as a power cut leaves."""
    try:
        with file.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256")
            return digest.hexdigest()[:16] if stream.tell() else None
    except FileNotFoundError, NotADirectoryError:
        return None
    except IsADirectoryError, PermissionError:
        return "unreadable"


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    with atomic_file(path) as draft:
        draft.write_text(json.dumps(value, indent=indent) + "\n", encoding="ascii")


def read_json[T](path: Path, schema: type[T]) -> T:
    """Read a file that the user brought."""
    try:
        return TypeAdapter(schema).validate_python(json.loads(path.read_bytes()))
    except ValidationError as error:
        raise UsageError(f"{path}: {explain(error)}") from error
    except ValueError as error:
        raise UsageError(f"{path} is not JSON: {error}") from error


def read_own_json(path: Path, validate: Callable[[Any], Any] = lambda value: value) -> Any:
    """Read a file that sayseg wrote. Return None if it is missing or damaged, as after a power cut."""
    try:
        return validate(json.loads(path.read_bytes()))
    except FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError:
        return None


def natural_order(name: str) -> list[str | int]:
    """A sort key that ignores case and puts ``frame2`` before ``frame10``."""
    return [int(part) if odd % 2 else part for odd, part in enumerate(re.split(r"(\d+)", name.casefold()))]


def visible(folder: Path) -> list[Path]:
    """List a folder in natural order, without hidden files and the folders that archivers and NASes leave."""
    entries = (entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX", "@eaDir")))
    return sorted(entries, key=lambda entry: (natural_order(entry.stem), entry.name))


def explain(error: ValidationError) -> str:
    """Say where a file first departs from its schema, and how."""
    first = error.errors()[0]
    problem = {"missing": "is missing", "extra_forbidden": "is not a known setting"}.get(first["type"])
    return f"{'.'.join(map(str, first['loc'])) or 'the top level'} {problem or 'is wrong: ' + first['msg']}"
