"""What a user asks of a run, and the videos and queries that this comes to."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from sayseg.errors import UsageError
from sayseg.pipeline.datasets.find import find_dataset
from sayseg.pipeline.datasets.grouping import Grouping, grouped
from sayseg.pipeline.noising import Noise
from sayseg.pipeline.outputs.output import FOLDERS, OPTIONAL
from sayseg.pipeline.outputs.results import is_output
from sayseg.pipeline.queries import Said, number, with_given_masks, with_recordings
from sayseg.pipeline.recipe import Recipe
from sayseg.pipeline.table import require_usable_keyframe, with_corrections, with_table
from sayseg.pipeline.video.finding import Job, find_videos
from sayseg.pipeline.video.limits import MOST_QUERIES
from sayseg.pipeline.video.part import Span
from sayseg.pipeline.video.pictures import FrameArray
from sayseg.stages.refer.given import GivenMasks
from sayseg.stages.runtime import Runtime
from sayseg.stages.video import Picture

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Work:
    jobs: Sequence[Job]
    """The videos that have queries."""
    grouping: Grouping
    dataset: Path | None
    """Set if the queries are a data set's own, so that its annotations fit them."""


@dataclass(frozen=True)
class Request:
    source: Path | Picture
    recipe: Recipe
    said: Sequence[Said] = ()
    out: Path | None = None
    cache: Path | None = None
    speech_dir: Path | None = None
    split: str | None = None
    same_target: bool = False
    runtime: Runtime = field(default_factory=Runtime)
    noise: Noise | None = None
    table: Path | None = None
    only: Sequence[str] = ()
    write: Sequence[str] = OPTIONAL
    corrections: Path | None = None
    span: Span = field(default_factory=Span)
    shard: str | None = None
    workers: int | None = None
    ray: str | None = None

    @property
    def written(self) -> list[str]:
        return [kind for kind in OPTIONAL if kind in self.write]

    @property
    def cache_folder(self) -> Path | None:
        return self.cache or (self.out and self.out / "cache")

    @property
    def _mask_folders(self) -> list[Path]:
        return [step.refer for step in self.recipe.steps.values() if isinstance(step, GivenMasks)]

    def work(self) -> Work:
        self._check()
        source = self.source if isinstance(self.source, Path) else None
        dataset = source and find_dataset(source, self.split)
        if self.split and not dataset:
            raise UsageError("--split needs a data set, and the input is none")
        own_queries = dataset is not None and not self.said and not self.table
        grouping: Grouping = ("obj_id" if self.same_target else self.recipe.group) if own_queries else "declared"
        jobs = grouped(dataset, grouping) if dataset else self._videos()
        if queries := number(self.said):
            for query in queries:
                require_usable_keyframe(query, self.recipe.uses_keyframes)
            numbered = {query.id for query, said in zip(queries, self.said, strict=True) if query is not said}
            jobs = [replace(job, queries=queries, numbered=numbered) for job in jobs]
        if self.table:
            jobs = _asked(with_table(jobs, self.table, source, self.recipe.uses_keyframes))
        if self.speech_dir:
            jobs = with_recordings(jobs, self.speech_dir)
        everything, names = jobs, {*picked([job.name for job in jobs], self.only)}
        jobs = with_given_masks([job for job in jobs if job.name in names], self._mask_folders)
        if self.corrections:
            jobs = with_corrections(jobs, everything, self.corrections, source, self.recipe.uses_keyframes)
        if self.same_target and not own_queries:
            jobs = [replace(job, queries=[replace(query, target="all") for query in job.queries]) for job in jobs]
        asked = _asked(jobs)
        if self.noise and not any(query.recording for job in asked for query in job.queries):
            raise UsageError("--noise is mixed into recordings, and every query is typed")
        return Work(_sharded(asked, self.shard), grouping, source if own_queries else None)

    def _check(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise UsageError("--workers takes a number from 1")
        if sum(map(bool, (self.speech_dir, self.said, self.table))) > 1:
            raise UsageError("give the queries one way: by --text and --speech, by --speech-dir, or by --queries")
        if unknown := {*self.write} - {*OPTIONAL, "none"}:
            raise UsageError(f"--write takes {', '.join(OPTIONAL)} or none, not {min(unknown)!r}")
        read = [
            path
            for path in (
                self.source,
                self.table,
                self.corrections,
                self.speech_dir,
                self.noise and self.noise.folder,
                *self._mask_folders,
            )
            if isinstance(path, Path)
        ]
        for path in read:
            if not path.exists():
                raise UsageError(f"{path} does not exist")
            if self.out and any(path.resolve().is_relative_to((self.out / name).resolve()) for name in FOLDERS):
                raise UsageError(f"this run would overwrite {path}, which it reads: use another --out")

    def _videos(self) -> list[Job]:
        if isinstance(self.source, np.ndarray):
            video = FrameArray("video", self.source)
            return [Job(video.name, lambda _: video)]
        written = [self.out / name for name in FOLDERS] if self.out else []
        others = (*written, self.cache_folder, self.speech_dir, *self._mask_folders)
        skipped = {path.resolve() for path in others if path}

        def skip(path: Path) -> bool:
            is_written = path.name in (*FOLDERS, "cache", "results.json", "report.html") and is_output(path.parent)
            return is_written or path.resolve() in skipped

        if not (jobs := find_videos(self.source, skip)):
            raise UsageError(f"{self.source} holds no video and no picture")
        return jobs


def _asked(jobs: Sequence[Job]) -> list[Job]:
    if not (asked := [job for job in jobs if job.queries]):
        raise UsageError("say which object you mean, with --text, --speech, --speech-dir or --queries")
    if crowded := [job for job in asked if len(job.queries) > MOST_QUERIES]:
        raise UsageError(f"{crowded[0].name} has over {MOST_QUERIES:,} queries, which is the limit for a video")
    if len(asked) < len(jobs):
        log.warning("left out %d of %d videos: they have no query", len(jobs) - len(asked), len(jobs))
    return asked


def picked(names: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """A name is taken as it stands if a video has it, brackets and all, and otherwise as a shell pattern."""
    matches = {p: [p] if p in names else [name for name in names if fnmatchcase(name, p)] for p in patterns}
    if idle := [pattern for pattern, matched in matches.items() if not matched]:
        raise UsageError(f"--only {idle[0]} matches none of the videos, which are named like {names[0]}")
    kept = {name for matched in matches.values() for name in matched}
    return [name for name in names if name in kept or not patterns]


def _sharded(jobs: list[Job], shard: str | None) -> list[Job]:
    """Shard N is shard 0, so a job array may count from either 0 or 1."""
    if shard is None:
        return jobs
    if not (given := re.fullmatch(r"(\d+)/(\d+)", shard)) or not 0 < int(given[2]) >= int(given[1]):
        raise UsageError(f"--shard takes I/N with I from 0 to N, like 3/8, not {shard!r}")
    return jobs[(int(given[1]) - 1) % int(given[2]) :: int(given[2])]
