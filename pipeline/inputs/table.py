"""Tables of queries and of corrections, and which video each of their rows means."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from sayseg.errors import UsageError
from sayseg.pipeline.inputs.rows import COLUMNS, Row, plain, read_rows
from sayseg.pipeline.video.finding import MOVIES, Job
from sayseg.stages.picture_files import PICTURES
from sayseg.stages.query import Query

_MEANT_AS_A_COLUMN = re.compile(r"^mask|key.?frame|^(frame|points?|b?box|candidate|absent)$|^(new|correct|fixed)")
_REMARKS = {"note", "notes", "comment", "comments", "why"}
_CHANGES = {"text": "words", "recording": "words", "keyframe": "seed", "mask": "seed", "target": "target"}
"""What each column of a correction sets. Two rows may correct one query if they set different things."""

log = logging.getLogger(__name__)


def with_table(jobs: Sequence[Job], table: Path, source: Path | None, uses_keyframes: bool) -> list[Job]:
    """Give each video the queries of its rows, and no others."""
    queries: dict[str, dict[str, Query]] = defaultdict(dict)
    numbered: dict[str, set[str]] = defaultdict(set)

    def add(video: str, row: Row, place: str) -> None:
        if not any(map(row.get, ("text", "recording", "mask"))):
            raise UsageError("give either text or a recording")
        query = _amended(Query(row.get("id") or str(len(queries[video]))), row, table, uses_keyframes)
        if queries[video].setdefault(query.id.casefold(), query) is not query:
            raise UsageError(f"{video} already has a query {query.id}")
        if not row.get("id"):
            numbered[video].add(query.id)

    _apply(add, jobs, table, source)
    if not queries:
        raise UsageError(f"{table} cannot be used: it has no rows")
    return [replace(job, queries=[*queries[job.name].values()], numbered=numbered[job.name]) for job in jobs]


def with_corrections(
    jobs: Sequence[Job], everything: Sequence[Job], table: Path, source: Path | None, uses_keyframes: bool
) -> list[Job]:
    """Change the queries that the rows name. Empty cells, and rows on videos left out of the run, change nothing."""
    queries = {job.name: {query.id: query for query in job.queries} for job in jobs}
    set_by: dict[tuple[str, str, str], str] = {}

    def correct(video: str, row: Row, place: str) -> None:
        if not any(map(row.get, _CHANGES)):  # then whatever else it holds was meant as the correction
            _refuse(_other_columns(row))
        if (own := queries.get(video)) is None:
            return
        id_ = row.get("id") or (next(iter(own)) if len(own) == 1 else "")
        if (id_ := id_ if id_ in own else _whole_number(id_)) not in own:
            raise UsageError(f"give the id of one of {video}'s queries: {', '.join(own)}")
        amended = _amended(own[id_], row, table, uses_keyframes)
        for column in filter(row.get, _CHANGES):
            if (first := set_by.setdefault((video, id_, _CHANGES[column]), place)) != place and amended != own[id_]:
                raise UsageError(f"its {column} clashes with {first}, which also corrects {video}/{id_}: keep one")
        own[id_] = amended

    _apply(correct, everything, table, source)
    return [
        replace(job, queries=[*queries[job.name].values()], asked={query.id: query.words for query in job.queries})
        for job in jobs
    ]


def require_usable_keyframe(query: Query, uses_keyframes: bool) -> None:
    if query.keyframe is not None and not query.mask and not uses_keyframes:
        raise UsageError(f"query {query.id} has a keyframe, and no step of this run starts from one: use a propagator")


def _other_columns(row: Row) -> list[str]:
    return [name for name, cell in row.items() if cell and name not in COLUMNS | _REMARKS]


def _refuse(columns: Sequence[str]) -> None:
    if columns:
        raise UsageError(f"the column {columns[0]} would be ignored: name it {', '.join(sorted(COLUMNS))} or note")


def _apply(use: Callable[[str, Row, str], None], jobs: Sequence[Job], table: Path, source: Path | None) -> None:
    """Use each row on its video. Every row that cannot be used is named at once."""
    names, problems, ignored = _names(jobs), [], set[str]()
    for place, row in read_rows(table):
        ignored.update(others := _other_columns(row))
        try:
            _refuse([name for name in others if _MEANT_AS_A_COLUMN.search(name)])
            video = jobs[0].name if "video" not in row and len(jobs) == 1 else _video(row, names, table, source)
            use(video, row, place)
        except UsageError as error:
            problems.append(f"\n  {place}: {error}")
    if problems:
        raise UsageError(f"{table} cannot be used:{''.join(problems)}")
    if ignored:
        log.warning("%s: ignored the column(s) %s", table, ", ".join(sorted(ignored)))


def _amended(query: Query, row: Row, table: Path, uses_keyframes: bool) -> Query:
    text, recording, mask = row.get("text") or None, _file(row, "recording", table), _file(row, "mask", table)
    if text and recording:
        raise UsageError("give either text or a recording")
    if text or recording:
        query = replace(query, text=text, recording=recording)
    target, keyframe = row.get("target") or query.target, _whole_number(row.get("keyframe", "")) or query.keyframe
    query = replace(query, target=target, keyframe=keyframe, mask=mask or query.mask)
    require_usable_keyframe(query, uses_keyframes)
    return query


def _whole_number(cell: str) -> str:
    """pandas writes a column of numbers that has empty cells as 2.0."""
    return re.sub(r"^(\d+)\.0$", r"\1", cell)


def _file(row: Row, column: str, table: Path) -> Path | None:
    file = table.parent / row[column].replace("\\", "/") if row.get(column) else None
    if file and not file.is_file():
        raise UsageError(f"there is no {column} {file}")
    return file


def _names(jobs: Sequence[Job]) -> dict[str, set[str]]:
    """Return the videos that each way of naming one may mean: any end of its path, with or without its extension."""
    names = defaultdict(set)
    for job in jobs:
        for form in plain(job.name), _stem(plain(job.name)):
            parts = form.split("/")
            for start in range(len(parts)):
                names["/".join(parts[start:])].add(job.name)
    return names | {f"/{plain(job.name)}": {job.name} for job in jobs}  # a whole name beats the end of another


def _video(row: Row, names: Mapping[str, set[str]], table: Path, source: Path | None) -> str:
    if not (cell := row.get("video", "").replace("\\", "/")):
        raise UsageError("it names no video")
    forms = [plain(cell).removeprefix("./")]
    if source and (file := (table.parent / cell).resolve()).exists() and file.is_relative_to(source.resolve()):
        below = file.relative_to(source.resolve()).as_posix()
        forms.append(plain(source.name if below == "." else below))
    for form in (each for whole in forms for each in (whole, _stem(whole))):
        if len(meant := names.get(f"/{form}") or names.get(form, set())) > 1:
            raise UsageError(f"{cell} may be {' or '.join(sorted(meant))}: give its folder or extension")
        if meant:
            return next(iter(meant))
    raise UsageError(f"the input has no video {cell}")


def _stem(name: str) -> str:
    return name.removesuffix(suffix) if (suffix := PurePosixPath(name).suffix) in MOVIES | PICTURES else name
