"""A whole run: from a request to answers and an output folder."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sayseg import __version__
from sayseg.errors import InputError
from sayseg.pipeline.answer import Answer
from sayseg.pipeline.cache import Cache
from sayseg.pipeline.noising import Noise
from sayseg.pipeline.output import Output
from sayseg.pipeline.request import Request
from sayseg.pipeline.runner import Runner, StepProgress
from sayseg.pipeline.sources import Job
from sayseg.stages.query import Query


@dataclass(frozen=True)
class Progress:
    video: str
    videos_done: int
    videos: int
    step: str
    done: int
    total: int
    """``done`` and ``total`` count the step's work on this video."""


def run_batch(request: Request, progress: Callable[[Progress], None] | None = None) -> Iterator[list[Answer]]:
    """Yield each video's answers once its files are written. A video that fails does not stop the rest."""
    jobs, grouping = request.jobs()
    with ExitStack() as stack:
        output = Output(request.out, [job.name for job in jobs], request.written) if request.out else None
        if output:
            stack.callback(output.results.save)
        cache = Cache(request.cache_folder or Path(stack.enter_context(TemporaryDirectory(prefix="sayseg-"))))
        runner = Runner(request.recipe, cache, request.runtime)
        about = _about(request) | {"grouping": grouping}
        for done, job in enumerate(jobs):
            report = partial(_report, progress, job.name, done, len(jobs))
            answers = _answer(job, runner, cache, output, request.noise, report)
            if output:
                device = None if runner.runtime.device == "auto" else runner.runtime.device
                output.results.record(job.name, answers, about | {"device": device})
            yield answers


def _about(request: Request) -> dict[str, Any]:
    noise = request.noise and {
        "folder": str(request.noise.folder),
        "snr": request.noise.snr,
        "seed": request.noise.seed,
    }
    return {
        "version": __version__,
        "recipe": {
            name: step.model_dump(mode="json", exclude_none=True) for name, step in request.recipe.steps.items()
        },
        "stopped_early": request.recipe.stopped_early,
        "noise": noise,
        "written": request.written,
        "cache": str(request.cache.resolve()) if request.cache else "cache",
        "precision": request.runtime.precision,
    }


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
