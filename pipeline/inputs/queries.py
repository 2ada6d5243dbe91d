"""Deciding which queries go with which video."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from sayseg.errors import UsageError
from sayseg.pipeline.files import natural_order, visible
from sayseg.pipeline.video.finding import Job
from sayseg.stages.listen.audio import RECORDINGS
from sayseg.stages.mask_files import pictures_in
from sayseg.stages.query import Query

QueryInput = str | Path | Query
"""Text, the path of a recording, or a query that brings its own id."""

log = logging.getLogger(__name__)


def number(said: Sequence[QueryInput]) -> list[Query]:
    """Give text and recordings their place in the list as an id."""
    queries = [
        one if isinstance(one, Query) else Query(str(n), one) if isinstance(one, str) else Query(str(n), recording=one)
        for n, one in enumerate(said)
    ]
    if len({query.id.casefold() for query in queries}) < len(queries):
        raise UsageError(f"two queries have the same id among {', '.join(query.id for query in queries)}")
    for query in queries:
        if query.text is not None and not query.text.strip():
            raise UsageError(f"query {query.id} is empty")
        if query.recording is not None and not Path(query.recording).is_file():
            raise UsageError(f"there is no recording {query.recording}")
    return queries


def with_recordings(jobs: Sequence[Job], folder: Path) -> list[Job]:
    """Replace each query's text by its recording. A video with no queries gets one for each recording."""
    recordings = _recordings(folder, {job.name for job in jobs})
    if not any(recordings.values()):
        raise UsageError(f"{folder} has no recording named <video>_<id> or <video>/<id>, like {jobs[0].name}_0.wav")
    spoken = []
    for job in jobs:
        found = recordings[job.name]
        queries = _queries_or_ids(job, found)
        # A missing recording is named as it was expected, and fails its query when listened to.
        paths = [found.get(query.id, folder / f"{job.name}_{query.id}.*") for query in queries]
        queries = [replace(query, text=None, recording=path) for query, path in zip(queries, paths, strict=True)]
        spoken.append(replace(job, queries=queries))
    return spoken


def _recordings(folder: Path, videos: Collection[str]) -> dict[str, dict[str, Path]]:
    found: dict[str, dict[str, Path]] = {video: {} for video in videos}
    for file in sorted(folder.rglob("[!.]*")):
        if file.suffix.lower() not in RECORDINGS:
            continue
        name = file.relative_to(folder).with_suffix("").as_posix()
        # Names hold underscores too: the longest video name that fits takes the recording.
        cuts = [n for n in range(len(name) - 1) if name[n] in "_/" and name[:n] in videos and "/" not in name[n + 1 :]]
        if cuts and (twin := found[name[: cuts[-1]]].setdefault(name[cuts[-1] + 1 :], file)) != file:
            raise UsageError(f"{twin} and {file} are recordings of the same query: remove one")
    return found


def with_given_masks(jobs: Sequence[Job], folders: Sequence[Path]) -> list[Job]:
    """Say how much of the run each folder of masks covers. A video with no queries gets one for each of its ids."""
    ids = {folder: {job.name: _mask_ids(folder / job.name) for job in jobs} for folder in folders}
    completed = []
    for job in jobs:
        offered = {id_ for folder in folders for id_ in ids[folder][job.name]}
        completed.append(replace(job, queries=_queries_or_ids(job, offered)))
    for folder in folders:
        covered = [query.id in ids[folder][job.name] for job in completed for query in job.queries]
        if not any(covered):
            raise UsageError(f"{folder} has no masks for this run: expected {folder / jobs[0].name}/<id>/<frame>.png")
        log.info("%s has masks for %d of %d queries", folder, sum(covered), len(covered))
    return completed


def _queries_or_ids(job: Job, ids: Collection[str]) -> Sequence[Query]:
    return job.queries or [Query(id_) for id_ in sorted(ids, key=natural_order)]


def _mask_ids(folder: Path) -> set[str]:
    return {inner.name for inner in visible(folder) if pictures_in(inner)} if folder.is_dir() else set()
