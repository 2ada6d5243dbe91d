"""A table of queries, as CSV, TSV or JSON, and which video each of its rows means."""

import csv
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path, PurePosixPath

from sayseg.errors import UsageError
from sayseg.pipeline.files import read_json
from sayseg.pipeline.sources import MOVIES, PICTURES, Job
from sayseg.stages.query import Query

Row = Mapping[str, str]

_COLUMNS = "video", "text", "recording", "id", "target"


def with_table(jobs: Sequence[Job], table: Path, source: Path | None) -> list[Job]:
    """Give each video the queries of its rows, and no others. Every row that cannot be used is named at once."""
    names, problems = _names(jobs), []
    queries: dict[str, dict[str, Query]] = defaultdict(dict)
    for place, row in _rows(table):
        try:
            video = jobs[0].name if "video" not in row and len(jobs) == 1 else _video(row, names, table, source)
            query = _query(row, str(len(queries[video])), table)
            if queries[video].setdefault(query.id.casefold(), query) is not query:
                raise UsageError(f"{video} already has a query {query.id}")
        except UsageError as error:
            problems.append(f"\n  {place}: {error}")
    if problems or not queries:
        raise UsageError(f"{table} cannot be used:{''.join(problems) or ' it has no rows'}")
    return [replace(job, queries=[*queries[job.name].values()]) for job in jobs]


def _rows(table: Path) -> Iterator[tuple[str, Row]]:
    if table.suffix.lower() == ".json":
        for number, entry in enumerate(read_json(table, list[dict[str, str | int | None]]), 1):
            yield f"entry {number}", {_plain(key): "" if v is None else str(v).strip() for key, v in entry.items()}
        return
    try:
        text = table.read_text(encoding="utf-8-sig")
        readings = [[*csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True)] for mark in ",;\t"]
    except (UnicodeError, csv.Error) as error:
        raise UsageError(f"{table} is not a table in UTF-8 ({error}): save it as CSV UTF-8") from error
    lines, top = max(((lines, _header(lines)) for lines in readings), key=lambda found: len(_known(*found)))
    if not (known := _known(lines, top)) or len({*known}) < len(known):
        raise UsageError(f"{table} needs a header that names each column once: video, and text or recording")
    header = [*map(_plain, lines[top])]
    for number, cells in enumerate(lines[top + 1 :], top + 2):
        if any(cell.strip() and not name for name, cell in zip_longest(header, cells, fillvalue="")):
            raise UsageError(f"row {number} of {table} has a cell under no column: put text with a comma in quotes")
        if any("\n" in cell and re.search("[,;\t]", cell.partition("\n")[2]) for cell in cells):
            raise UsageError(f"row {number} of {table} runs into the next: is a closing quote missing?")
        if any(cell.strip() for cell in cells):
            yield f"row {number}", {name: cell.strip() for name, cell in zip_longest(header, cells, fillvalue="")}


def _header(lines: Sequence[Sequence[str]]) -> int:
    """Return the number of the first line that names a query's column, or of the end. A title may stand above it."""
    return next((n for n, cells in enumerate(lines) if {"text", "recording"} & {*map(_plain, cells)}), len(lines))


def _known(lines: Sequence[Sequence[str]], top: int) -> list[str]:
    return [name for cells in lines[top : top + 1] for name in map(_plain, cells) if name in _COLUMNS]


def _query(row: Row, number: str, table: Path) -> Query:
    text, recording = row.get("text"), row.get("recording")
    if bool(text) == bool(recording):
        raise UsageError("give either text or a recording")
    file = table.parent / recording.replace("\\", "/") if recording else None
    if file and not file.is_file():
        raise UsageError(f"there is no recording {file}")
    return Query(row.get("id") or number, text or None, file, row.get("target") or None)


def _names(jobs: Sequence[Job]) -> dict[str, set[str]]:
    """Return the videos that each way of naming one may mean: any end of its path, with or without its extension."""
    names = defaultdict(set)
    for job in jobs:
        for form in _plain(job.name), _stem(_plain(job.name)):
            parts = form.split("/")
            for start in range(len(parts)):
                names["/".join(parts[start:])].add(job.name)
    return names | {f"/{_plain(job.name)}": {job.name} for job in jobs}  # a whole name beats the end of another


def _video(row: Row, names: Mapping[str, set[str]], table: Path, source: Path | None) -> str:
    if not (cell := row.get("video", "").replace("\\", "/")):
        raise UsageError("it names no video")
    forms = [_plain(cell).removeprefix("./")]
    if source and (file := (table.parent / cell).resolve()).exists() and file.is_relative_to(source.resolve()):
        below = file.relative_to(source.resolve()).as_posix()
        forms.append(_plain(source.name if below == "." else below))
    for form in (each for whole in forms for each in (whole, _stem(whole))):
        if len(meant := names.get(f"/{form}") or names.get(form, set())) > 1:
            raise UsageError(f"{cell} may be {' or '.join(sorted(meant))}: give its folder or extension")
        if meant:
            return next(iter(meant))
    raise UsageError(f"the input has no video {cell}")


def _stem(name: str) -> str:
    return name.removesuffix(suffix) if (suffix := PurePosixPath(name).suffix) in MOVIES | PICTURES else name


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().casefold()
