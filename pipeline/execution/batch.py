"""A whole run: from a request to answers and an output folder."""

import os
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from sayseg.errors import UsageError
from sayseg.pipeline.execution.jobs import Work
from sayseg.pipeline.execution.local_pool import Process
from sayseg.pipeline.execution.pool import Seat, share
from sayseg.pipeline.execution.request import Request
from sayseg.pipeline.execution.worker import Worker
from sayseg.pipeline.outputs.answer import Answer
from sayseg.pipeline.outputs.publishing import Ended, running


@dataclass(frozen=True)
class Progress:
    video: str
    videos_done: int
    videos: int
    step: str
    done: int
    total: int
    """``done`` and ``total`` count the step's work on this video."""


def run_batch(
    request: Request, work: Work, progress: Callable[[Progress], None] | None = None
) -> Generator[Sequence[Answer]]:
    """Yield each video's answers once its files are written. A video that fails does not stop the rest."""
    jobs, out = work.jobs, request.out
    if request.ray and not (out and find_spec("ray")):
        raise UsageError("--ray needs --out on a shared folder, and sayseg[ray] installed")

    def tell(video: str, videos_done: int, step: str, done: int, total: int) -> None:
        if progress:
            progress(Progress(video, videos_done, len(jobs), step, done, total))

    with ExitStack() as stack:
        cache = request.cache_folder or Path(stack.enter_context(TemporaryDirectory(prefix="sayseg-")))
        ended = stack.enter_context(running(out, work.plan)) if out else Ended()
        worker, seats = Worker(request, work, cache), _seats(request, work, cache, stack)
        if seats:
            longest_first = sorted(range(len(jobs)), key=lambda n: -jobs[n].length() * len(jobs[n].queries))
            finished = stack.enter_context(closing(share(seats, longest_first, worker.give_up)))
            tell("", 0, "starting workers", 0, 0)
        else:
            finished = (worker.do(n, partial(tell, job.name, n)) for n, job in enumerate(jobs))
        for count, done in enumerate(finished, 1):
            video = done.answers[0].video
            ended.errors[video] = None if done.is_stored else done.answers[0].error
            if done.is_stored and not any(answer.seconds for answer in done.answers):
                ended.cached.add(video)
            if seats:
                tell(video, count, "done", 1, 1)
            yield done.answers


def _seats(request: Request, work: Work, cache: Path, stack: ExitStack) -> Sequence[Seat]:
    """There are none if this process does the work."""
    if request.ray and request.out:
        from sayseg.pipeline.execution.ray_pool import cluster_seats

        hire, uses_gpus = partial(Worker, request, work, cache), request.runtime.device != "cpu"
        seats = stack.enter_context(cluster_seats(request.ray, request.workers, uses_gpus, hire, request.out))
        return seats[: len(work.jobs)]
    if (count := min(request.workers or 1, len(work.jobs))) < 2:
        return []
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    requests = (replace(request, runtime=replace(request.runtime, turn=turn)) for turn in range(count))
    return [Process(partial(Worker, own, work, cache), max(1, cores // count)) for own in requests]
