"""Tables of queries and of corrections, and which video each of their rows means."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from sayseg.errors import UsageError
from sayseg.pipeline.rows import Row, plain, read_rows
from sayseg.pipeline.video.finding import MOVIES, PICTURES, Job
from sayseg.stages.query import Query


def with_table(jobs: Sequence[Job], table: Path, source: Path | None) -> list[Job]:
    """Give each video the queries of its rows, and no others."""
    queries: dict[str, dict[str, Query]] = defaultdict(dict)

    def add(video: str, row: Row) -> None:
        if not any(map(row.get, ("text", "recording", "mask"))):
            raise UsageError("give either text or a recording")
        query = _amended(Query(row.get("id") or str(len(queries[video]))), row, table)
        if queries[video].setdefault(query.id.casefold(), query) is not query:
            raise UsageError(f"{video} already has a query {query.id}")

    _apply(add, jobs, table, source)
    if not queries:
        raise UsageError(f"{table} cannot be used: it has no rows")
    return [replace(job, queries=[*queries[job.name].values()]) for job in jobs]


def with_corrections(jobs: Sequence[Job], everything: Sequence[Job], table: Path, source: Path | None) -> list[Job]:
    """Change the queries that the rows name. Empty cells, and rows on videos left out of the run, change nothing."""
    queries = {job.name: {query.id: query for query in job.queries} for job in jobs}

    def correct(video: str, row: Row) -> None:
        if (own := queries.get(video)) is None:
            return
        if (id_ := row.get("id") or (next(iter(own)) if len(own) == 1 else "")) not in own:
            raise UsageError(f"give the id of one of {video}'s queries: {', '.join(own)}")
        own[id_] = _amended(own[id_], row, table)

    _apply(correct, everything, table, source)
    return [replace(job, queries=[*queries[job.name].values()]) for job in jobs]


def _apply(use: Callable[[str, Row], None], jobs: Sequence[Job], table: Path, source: Path | None) -> None:
    """Use each row on its video. Every row that cannot be used is named at once."""
    names, problems = _names(jobs), []
    for place, row in read_rows(table):
        try:
            use(jobs[0].name if "video" not in row and len(jobs) == 1 else _video(row, names, table, source), row)
        except UsageError as error:
            problems.append(f"\n  {place}: {error}")
    if problems:
        raise UsageError(f"{table} cannot be used:{''.join(problems)}")


def _amended(query: Query, row: Row, table: Path) -> Query:
    text, recording, mask = row.get("text") or None, _file(row, "recording", table), _file(row, "mask", table)
    if text and recording:
        raise UsageError("give either text or a recording")
    if text or recording:
        query = replace(query, text=text, recording=recording)
    target, keyframe = row.get("target") or query.target, row.get("keyframe") or query.keyframe
    return replace(query, target=target, keyframe=keyframe, mask=mask or query.mask)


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
