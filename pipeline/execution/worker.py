"""Everything that happens to one video. It is the same in the calling process, a child and a cluster's node."""

import errno
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sayseg.errors import InputError
from sayseg.pipeline.cache import DiskCache
from sayseg.pipeline.execution.jobs import Batch
from sayseg.pipeline.execution.provenance import completed_settings
from sayseg.pipeline.execution.runner import Runner, StepProgress
from sayseg.pipeline.outputs.answer import Answer
from sayseg.pipeline.outputs.outcome import Outcome
from sayseg.pipeline.outputs.writer import Writer
from sayseg.pipeline.video.finding import Job
from sayseg.stages.video import Video

_ENDS_THE_RUN = errno.ENOSPC, errno.EDQUOT, errno.EROFS  # the next video would meet these too


@dataclass(frozen=True)
class JobResult:
    answers: Sequence[Answer]
    is_stored: bool = True
    """False if the video failed, and its earlier result stands."""


class Worker:
    def __init__(self, batch: Batch, cache: Path, worker_index: int | None = None) -> None:
        request = batch.request
        self._batch, self._cache = batch, DiskCache(cache)
        self._runner = Runner(request.recipe, self._cache, replace(request.runtime, worker_index=worker_index))
        self._writer = request.out and Writer(request.out, self._cache, request.add, batch.read)

    def run(self, number: int, progress: StepProgress = lambda step, done, total: None) -> JobResult:
        """Do the batch's job of this number."""
        job = self._batch.jobs[number]
        try:
            progress("reading", 0, 0)
            whole, video = self._batch.request.span.of(lambda: job.open(self._cache))
            answers = self._runner.answer(video, job.queries, progress)
            if self._writer:
                progress("writing", 0, 0)
            return self._store(job, answers, whole)
        except InputError as error:
            return self.give_up(number, str(error))
        except OSError as error:
            if error.errno in _ENDS_THE_RUN:
                raise
            return self.give_up(number, f"a file of it cannot be read or written: {error}")

    def give_up(self, number: int, why: str) -> JobResult:
        job = self._batch.jobs[number]
        return self._store(job, [Answer(job.name, query, error=why) for query in job.queries], None)

    def _store(self, job: Job, answers: Sequence[Answer], whole: Video | None) -> JobResult:
        if not self._writer:
            return JobResult(answers)
        batch = self._batch
        settings = completed_settings(batch.settings, batch.request.recipe, self._runner.runtime, self._cache)
        is_stored = self._writer.write(Outcome(job, batch.plan.requests[job.name], settings, answers, whole))
        return JobResult(answers, is_stored)
