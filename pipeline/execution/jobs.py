"""The videos and queries that a request comes to."""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sayseg.errors import UsageError
from sayseg.pipeline.execution.provenance import has_new_masks, recorded_settings, request_hashes, stamped
from sayseg.pipeline.execution.request import Request
from sayseg.pipeline.inputs.datasets.find import find_dataset
from sayseg.pipeline.inputs.datasets.grouping import Grouping, grouped
from sayseg.pipeline.inputs.queries import number, with_given_masks, with_recordings
from sayseg.pipeline.inputs.table import require_usable_keyframe, with_corrections, with_table
from sayseg.pipeline.outputs.adding import renumbered, require_own_targets, with_earlier_words
from sayseg.pipeline.outputs.due import RunPlan
from sayseg.pipeline.outputs.layout import EDITED, FOLDERS, PAGE, RESULTS, is_output
from sayseg.pipeline.outputs.records import Settings, VideoRecord
from sayseg.pipeline.outputs.results import Results
from sayseg.pipeline.video.finding import Job, find_videos, picked
from sayseg.pipeline.video.limits import MOST_QUERIES
from sayseg.pipeline.video.pictures import FrameArray

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Batch:
    request: Request
    jobs: Sequence[Job]
    """The videos that have queries."""
    settings: Settings
    plan: RunPlan
    read: Collection[str]
    """The masks in the output folder that are given as corrections, as paths from that folder."""


def build_batch(request: Request) -> Batch:
    source = request.path
    dataset = find_dataset(source, request.split) if source else None
    if request.split and not dataset:
        raise UsageError("--split needs a data set, and the input is none")
    own_queries = dataset is not None and not request.said and not request.table
    grouping: Grouping = ("obj_id" if request.same_target else request.recipe.group) if own_queries else "declared"
    settings = recorded_settings(request, grouping, own_queries)
    everything = _with_queries(request, grouped(dataset, grouping) if dataset else _videos(request))
    names = {*picked([job.name for job in everything], request.only)}
    jobs = [job for job in everything if job.name in names]

    stored = Results.open(request.out).stored if request.out and (request.add or request.only) else {}
    earlier = {name: each.record for name, each in stored.items() if request.add}
    jobs = [renumbered(job, earlier[job.name], settings) if job.name in earlier else job for job in jobs]
    jobs = with_given_masks(jobs, request.mask_folders)
    jobs = [with_earlier_words(job, earlier[job.name], settings) if job.name in earlier else job for job in jobs]
    if request.corrections:
        jobs = with_corrections(jobs, everything, request.corrections, source, request.recipe.uses_keyframes)
    if request.same_target and not own_queries:
        jobs = [replace(job, queries=[replace(query, target="all") for query in job.queries]) for job in jobs]
    jobs = [stamped(job, request.recipe) for job in _asked(jobs)]
    if request.noise and not any(query.recording for job in jobs for query in job.queries):
        raise UsageError("--noise is mixed into recordings, and every query is typed")
    for job in jobs:
        if job.name in earlier:
            require_own_targets(job, earlier[job.name])

    hashes, ours = request_hashes(request.recipe, settings, jobs), _sharded(jobs, request.shard)
    plan = RunPlan(
        requests={job.name: hashes.pop(job.name) for job in ours},
        other_shards=hashes,
        input=f"{source.resolve()} {request.split or ''}" if source else None,
        is_whole_input=not request.only,
        only_adds={job.name for job in jobs if job.name in earlier and _asks_only_anew(job, earlier[job.name])},
        outdated=[job.name for job in everything if job.name not in names and has_new_masks(stored.get(job.name))],
    )
    return Batch(request, ours, settings, plan, _read_in_output(request, jobs))


def _asks_only_anew(job: Job, earlier: VideoRecord) -> bool:
    return earlier.answered.keys().isdisjoint(query.id for query in job.queries)


def _videos(request: Request) -> list[Job]:
    if not isinstance(request.source, Path):
        video = FrameArray("video", request.source)
        return [Job(video.name, lambda _: video, stamp=video.digest)]
    written = [request.out / name for name in FOLDERS] if request.out else []
    others = [*written, request.cache_folder, request.speech_dir, *request.mask_folders]
    others += [request.table, request.corrections, *(said for said in request.said if isinstance(said, Path))]
    skipped = {path.resolve() for path in others if path}

    def skip(path: Path) -> bool:
        is_written = path.name in (*FOLDERS, "cache", EDITED, RESULTS, PAGE) and is_output(path.parent)
        return is_written or path.resolve() in skipped

    if not (jobs := find_videos(request.source, skip)):
        raise UsageError(f"{request.source} holds no video and no picture")
    return jobs


def _with_queries(request: Request, jobs: list[Job]) -> list[Job]:
    uses_keyframes = request.recipe.uses_keyframes
    if queries := number(request.said):
        for query in queries:
            require_usable_keyframe(query, uses_keyframes)
        numbered = {q.id for q, said in zip(queries, request.said, strict=True) if q is not said}
        return [replace(job, queries=queries, numbered=numbered) for job in jobs]
    if request.table:
        return _asked(with_table(jobs, request.table, request.path, uses_keyframes))
    return with_recordings(jobs, request.speech_dir) if request.speech_dir else jobs


def _read_in_output(request: Request, jobs: Sequence[Job]) -> set[str]:
    """Return the corrections that lie among the run's own masks. Any other input that links to there is refused."""
    if not request.out:
        return set()
    request.require_outside_output(path for job in jobs for path in (*job.given, job.path) if path)
    masks = (request.out / "masks").resolve()
    given = {Path(query.mask).resolve() for job in jobs for query in job.queries if query.mask}
    return {f"masks/{file.relative_to(masks).as_posix()}" for file in given if file.is_relative_to(masks)}


def _asked(jobs: Sequence[Job]) -> list[Job]:
    if not (asked := [job for job in jobs if job.queries]):
        raise UsageError("say which object you mean, with --text, --speech, --speech-dir or --queries")
    if crowded := [job for job in asked if len(job.queries) > MOST_QUERIES]:
        raise UsageError(f"{crowded[0].name} has over {MOST_QUERIES:,} queries, which is the limit for a video")
    if len(asked) < len(jobs):
        log.warning("left out %d of %d videos: they have no query", len(jobs) - len(asked), len(jobs))
    return asked


def _sharded(jobs: list[Job], shard: str | None) -> list[Job]:
    """Shard N is shard 0, so a job array may count from either 0 or 1."""
    if shard is None:
        return jobs
    if not (given := re.fullmatch(r"(\d+)/(\d+)", shard)) or not 0 < int(given[2]) >= int(given[1]):
        raise UsageError(f"--shard takes I/N with I from 0 to N, like 3/8, not {shard!r}")
    return jobs[(int(given[1]) - 1) % int(given[2]) :: int(given[2])]
