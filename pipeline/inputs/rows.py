"""The rows of a table, as CSV, TSV or JSON, however a spreadsheet saved it."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

from sayseg.errors import UsageError
from sayseg.pipeline.files import read_json

Row = Mapping[str, str]

_CONTENT = {"text", "recording", "keyframe", "mask"}
COLUMNS = {"video", "id", "target", *_CONTENT}


def plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().casefold()


def read_rows(table: Path) -> Iterator[tuple[str, Row]]:
    """Yield each row that holds something, after a name for its place."""
    if table.suffix.lower() == ".json":
        for number, entry in enumerate(read_json(table, list[dict[str, str | int | None]]), 1):
            yield f"entry {number}", {plain(key): "" if v is None else str(v).strip() for key, v in entry.items()}
        return
    try:
        text = table.read_text(encoding="utf-8-sig")
        readings = [[*csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True)] for mark in ",;\t"]
    except (UnicodeError, csv.Error) as error:
        raise UsageError(f"{table} is not a table in UTF-8 ({error}): save it as CSV UTF-8") from error
    lines, top = max(((lines, _header(lines)) for lines in readings), key=lambda found: len(_known(*found)))
    if not (known := _known(lines, top)) or len({*known}) < len(known):
        raise UsageError(f"{table} needs a header that names each column once: video, and text or recording")
    header = [*map(plain, lines[top])]
    for number, cells in enumerate(lines[top + 1 :], top + 2):
        if any(cell.strip() and not name for name, cell in zip_longest(header, cells, fillvalue="")):
            raise UsageError(f"row {number} of {table} has a cell under no column: put text with a comma in quotes")
        if any("\n" in cell and re.search("[,;\t]", cell.partition("\n")[2]) for cell in cells):
            raise UsageError(f"row {number} of {table} runs into the next: is a closing quote missing?")
        if any(cell.strip() for cell in cells):
            yield f"row {number}", {name: cell.strip() for name, cell in zip_longest(header, cells, fillvalue="")}


def _header(lines: Sequence[Sequence[str]]) -> int:
    """Return the number of the first line that names columns, or of the end. A title may stand above it."""
    named = ({*map(plain, cells)} & COLUMNS for cells in lines)
    return next((n for n, columns in enumerate(named) if columns & _CONTENT or len(columns) > 1), len(lines))


def _known(lines: Sequence[Sequence[str]], top: int) -> list[str]:
    return [name for cells in lines[top : top + 1] for name in map(plain, cells) if name in COLUMNS]
