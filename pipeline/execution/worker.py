"""Everything that happens to one video. It is the same in the calling process, a child and a cluster's node."""

import errno
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sayseg.errors import InputError
from sayseg.pipeline.cache import DiskCache
from sayseg.pipeline.execution.jobs import Work
from sayseg.pipeline.execution.provenance import Provenance
from sayseg.pipeline.execution.request import Request
from sayseg.pipeline.execution.runner import Runner, StepProgress
from sayseg.pipeline.outputs.answer import Answer
from sayseg.pipeline.outputs.outcome import Outcome
from sayseg.pipeline.outputs.writer import Writer
from sayseg.pipeline.video.finding import Job
from sayseg.stages.query import Query
from sayseg.stages.video import Video

_ENDS_THE_RUN = errno.ENOSPC, errno.EDQUOT, errno.EROFS  # the next video would meet these too


@dataclass(frozen=True)
class Done:
    answers: Sequence[Answer]
    is_stored: bool = True
    """False if the video failed, and its earlier result stands."""


class Worker:
    def __init__(self, request: Request, work: Work, cache: Path) -> None:
        self._request, self._work, self._cache = request, work, DiskCache(cache)
        self._runner = Runner(request.recipe, self._cache, request.runtime)
        self._writer = request.out and Writer(request.out, self._cache, request.add, work.read)
        self._provenance = Provenance(request.recipe, work.settings, self._cache)

    def do(self, number: int, progress: StepProgress = lambda step, done, total: None) -> Done:
        job, noise = self._work.jobs[number], self._request.noise
        try:
            progress("reading", 0, 0)
            whole, video = self._request.span.of(lambda: job.open(self._cache))
            heard = [noise.added(query, self._cache) for query in job.queries] if noise else job.queries
            answers = [*map(_as_asked, self._runner.answer(video, heard, progress), job.queries, strict=False)]
            if self._writer:
                progress("writing", 0, 0)
            return self._store(job, answers, whole)
        except InputError as error:
            return self.give_up(number, str(error))
        except OSError as error:
            if error.errno in _ENDS_THE_RUN:
                raise
            return self.give_up(number, f"a file of it cannot be read or written: {error}")

    def give_up(self, number: int, why: str) -> Done:
        job = self._work.jobs[number]
        return self._store(job, [Answer(job.name, query, error=why) for query in job.queries], None)

    def _store(self, job: Job, answers: Sequence[Answer], whole: Video | None) -> Done:
        if not self._writer:
            return Done(answers)
        settings, request = self._provenance.settings(self._runner.runtime), self._work.plan.requests[job.name]
        return Done(answers, self._writer.write(Outcome(job, request, settings, answers, whole)))


def _as_asked(answer: Answer, query: Query) -> Answer:
    """Name the user's own recording, not its noisy copy."""
    error = answer.error and answer.error.replace(str(answer.query.recording), str(query.recording))
    return replace(answer, query=query, error=error)
