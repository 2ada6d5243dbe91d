"""A whole run: from what the user points at, to answers and an output folder."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from sayseg import __version__
from sayseg.errors import InputError, UsageError
from sayseg.pipeline.answer import Answer
from sayseg.pipeline.cache import Cache
from sayseg.pipeline.datasets.find import find_dataset
from sayseg.pipeline.datasets.grouping import Grouping, grouped
from sayseg.pipeline.noising import Noise
from sayseg.pipeline.output import FOLDERS, Output
from sayseg.pipeline.pictures import FrameArray
from sayseg.pipeline.queries import Said, number, with_given_masks, with_recordings
from sayseg.pipeline.recipe import Recipe
from sayseg.pipeline.results import is_output
from sayseg.pipeline.runner import Runner, StepProgress
from sayseg.pipeline.sources import Job, find_videos
from sayseg.stages.query import Query
from sayseg.stages.refer.given import GivenMasks
from sayseg.stages.runtime import Runtime
from sayseg.stages.video import Picture

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Progress:
    video: str
    videos_done: int
    videos: int
    step: str
    done: int
    total: int
    """``done`` and ``total`` count the step's work on this video."""


@dataclass(frozen=True)
class Batch:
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

    def run(self, progress: Callable[[Progress], None] | None = None) -> Iterator[list[Answer]]:
        """Yield each video's answers once its files are written. A video that fails does not stop the rest."""
        jobs, grouping = self._jobs()
        with ExitStack() as stack:
            output = Output(self.out, [job.name for job in jobs]) if self.out else None
            if output:
                stack.callback(output.results.save)
            cache = Cache(self._cache_folder or Path(stack.enter_context(TemporaryDirectory(prefix="sayseg-"))))
            runner = Runner(self.recipe, cache, self.runtime)
            about = self._about() | {"grouping": grouping}
            for done, job in enumerate(jobs):
                report = partial(_report, progress, job.name, done, len(jobs))
                answers = _answer(job, runner, cache, output, self.noise, report)
                if output:
                    device = None if runner.runtime.device == "auto" else runner.runtime.device
                    output.results.record(job.name, answers, about | {"device": device})
                yield answers

    def _about(self) -> dict[str, Any]:
        noise = self.noise and {"folder": str(self.noise.folder), "snr": self.noise.snr, "seed": self.noise.seed}
        return {
            "version": __version__,
            "recipe": {
                name: step.model_dump(mode="json", exclude_none=True) for name, step in self.recipe.steps.items()
            },
            "stopped_early": self.recipe.stopped_early,
            "noise": noise,
            "cache": str(self.cache.resolve()) if self.cache else "cache",
            "precision": self.runtime.precision,
        }

    @property
    def _cache_folder(self) -> Path | None:
        return self.cache or (self.out and self.out / "cache")

    @property
    def _mask_folders(self) -> list[Path]:
        return [step.refer for step in self.recipe.steps.values() if isinstance(step, GivenMasks)]

    def _jobs(self) -> tuple[list[Job], str]:
        """Return the videos that have queries, and how those were grouped."""
        self._check_paths()
        dataset = find_dataset(self.source, self.split) if isinstance(self.source, Path) else None
        if self.split and not dataset:
            raise UsageError("--split needs a data set, and the input is none")
        own_queries = dataset is not None and not self.said
        grouping: Grouping = ("obj_id" if self.same_target else self.recipe.group) if own_queries else "declared"
        jobs = grouped(dataset, grouping) if dataset else self._videos()
        if queries := number(self.said):
            jobs = [replace(job, queries=queries) for job in jobs]
        if self.speech_dir:
            jobs = with_recordings(jobs, self.speech_dir)
        jobs = with_given_masks(jobs, self._mask_folders)
        if self.same_target and not own_queries:
            jobs = [replace(job, queries=[replace(query, target="all") for query in job.queries]) for job in jobs]
        asked = [job for job in jobs if job.queries]
        if not asked:
            raise UsageError("say which object you mean, with --text, --speech or --speech-dir")
        if len(asked) < len(jobs):
            log.warning("left out %d of %d videos: they have no query", len(jobs) - len(asked), len(jobs))
        if self.noise and not any(query.recording for job in asked for query in job.queries):
            raise UsageError("--noise is mixed into recordings, and every query is typed")
        return asked, grouping

    def _check_paths(self) -> None:
        if self.speech_dir and self.said:
            raise UsageError("--speech-dir gives the queries, so it cannot go with --text or --speech")
        read = [
            path
            for path in (self.source, self.speech_dir, self.noise and self.noise.folder, *self._mask_folders)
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
        others = (*written, self._cache_folder, self.speech_dir, *self._mask_folders)
        skipped = {path.resolve() for path in others if path}

        def skip(folder: Path) -> bool:
            return folder.resolve() in skipped or (folder.name in (*FOLDERS, "cache") and is_output(folder.parent))

        if not (jobs := find_videos(self.source, skip)):
            raise UsageError(f"{self.source} holds no video and no picture")
        return jobs


def _answer(
    job: Job, runner: Runner, cache: Cache, output: Output | None, noise: Noise | None, progress: StepProgress
) -> list[Answer]:
    try:
        progress("reading", 0, 0)
        video = job.open(cache)
        heard = [noise.added(query, cache) for query in job.queries] if noise else job.queries
        answers = [*map(_as_asked, runner.answer(video, heard, progress), job.queries)]
        if output:
            progress("writing", 0, 0)
            output.write(video, answers)
    except InputError as error:
        if output:
            output.remove(job.name)  # masks from an earlier run would pass for this one's
        return [Answer(job.name, query, error=str(error)) for query in job.queries]
    return answers


def _as_asked(answer: Answer, query: Query) -> Answer:
    """Name the user's own recording, not its noisy copy."""
    error = answer.error and answer.error.replace(str(answer.query.recording), str(query.recording))
    return replace(answer, query=query, error=error)


def _report(
    progress: Callable[[Progress], None] | None,
    video: str,
    videos_done: int,
    videos: int,
    step: str,
    done: int,
    total: int,
) -> None:
    if progress:
        progress(Progress(video, videos_done, videos, step, done, total))
