"""Small habits with files that the whole pipeline shares."""

import json
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from sayseg.errors import UsageError

T = TypeVar("T")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a draft to write, and move it to ``path`` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(value, indent=indent) + "\n", encoding="ascii")


def read_json(path: Path, schema: type[T]) -> T:
    """Read a file that the user brought."""
    try:
        return TypeAdapter(schema).validate_python(json.loads(path.read_bytes()))
    except ValidationError as error:
        raise UsageError(f"{path}: {explain(error)}") from error
    except ValueError as error:
        raise UsageError(f"{path} is not JSON: {error}") from error


def natural(name: str) -> list[str | int]:
    """A sort key that ignores case and puts ``frame2`` before ``frame10``."""
    return [int(part) if odd % 2 else part for odd, part in enumerate(re.split(r"(\d+)", name.casefold()))]


def visible(folder: Path) -> list[Path]:
    """List a folder in natural order, without hidden files and the folders that archivers and NASes leave."""
    entries = (entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX", "@eaDir")))
    return sorted(entries, key=lambda entry: (natural(entry.stem), entry.name))


def explain(error: ValidationError) -> str:
    """Say where a file first departs from its schema, and how."""
    first = error.errors()[0]
    problem = {"missing": "is missing", "extra_forbidden": "is not a known setting"}.get(first["type"])
    return f"{'.'.join(map(str, first['loc'])) or 'the top level'} {problem or 'is wrong: ' + first['msg']}"
