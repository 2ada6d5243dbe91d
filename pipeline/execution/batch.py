"""A whole run: from a request to answers and an output folder."""

from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from sayseg.errors import UsageError
from sayseg.pipeline.execution.jobs import Batch
from sayseg.pipeline.execution.pool import RemoteWorker, run_in_pool
from sayseg.pipeline.execution.worker import Worker
from sayseg.pipeline.outputs.answer import Answer
from sayseg.pipeline.outputs.publishing import RunSummary, running


@dataclass(frozen=True)
class Progress:
    video: str
    videos_done: int
    videos: int
    step: str
    done: int
    total: int
    """``done`` and ``total`` count the step's work on this video."""


def run_batch(batch: Batch, progress: Callable[[Progress], None] | None = None) -> Generator[Sequence[Answer]]:
    """Yield each video's answers once its files are written. A video that fails does not stop the rest."""
    request, jobs = batch.request, batch.jobs
    if request.ray and not (request.out and find_spec("ray")):
        raise UsageError("--ray needs --out on a shared folder, and sayseg[ray] installed")

    def tell(video: str, videos_done: int, step: str, done: int, total: int) -> None:
        if progress:
            progress(Progress(video, videos_done, len(jobs), step, done, total))

    with ExitStack() as stack:
        cache = request.cache_folder or Path(stack.enter_context(TemporaryDirectory(prefix="sayseg-")))
        summary = stack.enter_context(running(request.out, batch.plan)) if request.out else RunSummary()
        worker = Worker(batch, cache)
        if pool := stack.enter_context(_pool(batch, cache)):
            longest_first = sorted(range(len(jobs)), key=lambda n: -jobs[n].length() * len(jobs[n].queries))
            finished = stack.enter_context(closing(run_in_pool(pool, longest_first, worker.give_up)))
            tell("", 0, "starting workers", 0, 0)
        else:
            finished = (worker.run(n, partial(tell, job.name, n)) for n, job in enumerate(jobs))
        for count, result in enumerate(finished, 1):
            video = result.answers[0].video
            summary.errors[video] = None if result.is_stored else result.answers[0].error
            if result.is_stored and not any(answer.seconds for answer in result.answers):
                summary.cached.add(video)
            if pool:
                tell(video, count, "done", 1, 1)
            yield result.answers


def _pool(batch: Batch, cache: Path) -> AbstractContextManager[Sequence[RemoteWorker]]:
    """The pool is empty if this process does the work. Ray and joblib are slow to import, so that waits until here."""
    request, make_worker = batch.request, partial(Worker, batch, cache)
    if request.ray and request.out and batch.jobs:
        from sayseg.pipeline.execution.ray_pool import ray_pool

        return ray_pool(make_worker, batch, request.ray, request.out)
    if (count := min(request.workers or 1, len(batch.jobs))) < 2:
        return nullcontext([])
    from sayseg.pipeline.execution.local_pool import local_pool

    return local_pool(make_worker, count)
