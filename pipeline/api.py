"""The cascade from Python."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from sayseg.pipeline.execution.batch import Progress, run_batch
from sayseg.pipeline.execution.jobs import work_for
from sayseg.pipeline.execution.request import Request
from sayseg.pipeline.inputs.noise import Noise
from sayseg.pipeline.inputs.queries import QueryInput
from sayseg.pipeline.inputs.recipe import DEFAULT, Changes, load_recipe
from sayseg.pipeline.outputs.answer import Answer
from sayseg.pipeline.outputs.layout import OPTIONAL
from sayseg.pipeline.video.part import Moment, Span
from sayseg.stages.fuse import Threshold
from sayseg.stages.query import Query
from sayseg.stages.runtime import Runtime
from sayseg.stages.video import Picture

Paths = str | Path | Sequence[str | Path]


def run(
    source: str | Path | Picture,
    text: str | Sequence[str] = (),
    *,
    speech: Paths = (),
    queries: Sequence[Query] | str | Path = (),
    out: str | Path | None = None,
    add: bool = False,
    corrections: str | Path | None = None,
    start: Moment | str | None = None,
    end: Moment | str | None = None,
    shard: str | None = None,
    workers: int | None = None,
    ray: str | None = None,
    only: str | Sequence[str] = (),
    write: str | Sequence[str] = OPTIONAL,
    speech_dir: str | Path | None = None,
    split: str | None = None,
    same_target: bool = False,
    group: str | None = None,
    noise: str | Path | None = None,
    snr: float | None = None,
    seed: int = 0,
    recipe: str | Path = DEFAULT,
    listen: str | None = None,
    refer: Paths = (),
    propagate: str | None = None,
    thr: Threshold | None = None,
    thr_s: Threshold | None = None,
    until: str | None = None,
    cache: str | Path | None = None,
    device: str = "auto",
    precision: str = "float32",
    progress: Callable[[Progress], None] | None = None,
) -> list[Answer]:
    """Segment what the queries mean, and return one answer for each query on each video.

    ``source`` is what ``sayseg run`` takes, or uint8 RGB frames as (T, H, W, 3). The other arguments are that
    command's options. Ids count from 0 through ``text``, then ``speech``; ``queries``, or a table of them, bring their
    own. Without ``out`` and ``cache``, nothing is left on disk. Models stay loaded until ``unload()``.

    Raises ``UsageError`` for a wrong request. A video or query that fails gives an answer with ``error`` set.
    """
    table, own = (Path(queries), ()) if isinstance(queries, str | Path) else (None, queries)
    said: list[QueryInput] = [*_strings(text), *map(Path, _several(speech)), *own]
    request = Request(
        source if isinstance(source, np.ndarray) else Path(source),
        load_recipe(recipe, Changes(listen, _several(refer), propagate, thr, thr_s, until, group)),
        said,
        _path(out),
        _path(cache),
        _path(speech_dir),
        split,
        same_target,
        Runtime(device, precision),
        Noise.given(noise, snr, seed),
        table,
        _strings(only),
        _strings(write),
        _path(corrections),
        Span.given(start, end),
        shard,
        workers,
        ray,
        add,
    )
    work = work_for(request)
    finished = {answers[0].video: answers for answers in run_batch(request, work, progress)}
    return [answer for job in work.jobs for answer in finished[job.name]]


def _strings(given: str | Sequence[str]) -> Sequence[str]:
    return [given] if isinstance(given, str) else given


def _several(paths: Paths) -> Sequence[str | Path]:
    return [paths] if isinstance(paths, str | Path) else paths


def _path(path: str | Path | None) -> Path | None:
    return None if path is None else Path(path)
