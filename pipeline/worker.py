"""Everything that happens to one video. It is the same in the calling process, a child and a cluster's node."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sayseg.errors import InputError
from sayseg.pipeline.answer import Answer
from sayseg.pipeline.cache import Cache
from sayseg.pipeline.outputs.output import Output
from sayseg.pipeline.provenance import Provenance
from sayseg.pipeline.request import Request, Work
from sayseg.pipeline.runner import Runner, StepProgress
from sayseg.stages.query import Query


@dataclass(frozen=True)
class Done:
    answers: Sequence[Answer]
    record: dict[str, Any]
    """The video's entry in results.json."""


class Worker:
    def __init__(self, request: Request, work: Work, cache: Path) -> None:
        self._request, self._jobs, self._cache = request, work.jobs, Cache(cache)
        self._runner = Runner(request.recipe, self._cache, request.runtime)
        self._output = request.out and Output(request.out, request.written)
        self._provenance = Provenance(request, work, self._cache)

    def do(self, number: int, progress: StepProgress = lambda step, done, total: None) -> Done:
        job, noise = self._jobs[number], self._request.noise
        try:
            progress("reading", 0, 0)
            _, video = self._request.span.of(lambda: job.open(self._cache))
            heard = [noise.added(query, self._cache) for query in job.queries] if noise else job.queries
            answers = [*map(_as_asked, self._runner.answer(video, heard, progress), job.queries)]
            if self._output:
                progress("writing", 0, 0)
                self._output.write(video, answers, self._cache)
        except InputError as error:
            return self.give_up(number, str(error))
        return self._done(answers)

    def give_up(self, number: int, why: str) -> Done:
        job = self._jobs[number]
        if self._output:
            self._output.remove(job.name)  # masks from an earlier run would pass for this one's
        return self._done([Answer(job.name, query, error=why) for query in job.queries])

    def _done(self, answers: Sequence[Answer]) -> Done:
        if not self._output:
            return Done(answers, {})
        queries = {answer.query.id: answer.to_json() for answer in answers}
        return Done(answers, self._provenance.to_json(self._runner.runtime) | {"queries": queries})


def _as_asked(answer: Answer, query: Query) -> Answer:
    """Name the user's own recording, not its noisy copy."""
    error = answer.error and answer.error.replace(str(answer.query.recording), str(query.recording))
    return replace(answer, query=query, error=error)
