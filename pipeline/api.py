"""The cascade from Python."""

from collections.abc import Callable, Sequence
from pathlib import Path

from sayseg.pipeline.execution.batch import Progress, run_batch
from sayseg.pipeline.execution.jobs import build_batch
from sayseg.pipeline.execution.request import Request, as_list
from sayseg.pipeline.inputs.recipe import DEFAULT
from sayseg.pipeline.outputs.answer import Answer
from sayseg.pipeline.outputs.layout import OPTIONAL
from sayseg.pipeline.video.trimming import Moment
from sayseg.stages.fuse import Threshold
from sayseg.stages.query import Query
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
    verifier: str | Path | None = None,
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
    options = locals()
    table, own_queries = (queries, ()) if isinstance(queries, str | Path) else (None, queries)
    said = [*as_list(text), *map(Path, as_list(speech)), *own_queries]
    batch = build_batch(Request.from_options(options | {"said": said, "table": table}))
    finished = {answers[0].video: answers for answers in run_batch(batch, progress)}
    return [answer for job in batch.jobs for answer in finished[job.name]]
