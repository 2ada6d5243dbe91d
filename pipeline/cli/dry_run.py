"""What a run would do, without doing it."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from sayseg.errors import InputError
from sayseg.pipeline.cache import ReadOnlyCache
from sayseg.pipeline.execution.jobs import Batch
from sayseg.pipeline.execution.runner import Runner
from sayseg.pipeline.inputs.model_zoo import is_here, needs
from sayseg.pipeline.outputs.layout import require_claimable
from sayseg.pipeline.outputs.replaced import replaced
from sayseg.pipeline.outputs.results import Results
from sayseg.weights.catalogue import HubModel


def describe(batch: Batch) -> Iterator[str]:
    """Yield lines for a person. Nothing is downloaded, computed or written."""
    request = batch.request
    if request.out:
        require_claimable(request.out)
    earlier = Results.open(request.out).stored if request.out else {}
    steps, cached, totals = request.recipe.steps, Counter[str](), Counter[str]()
    cache = ReadOnlyCache(request.cache_folder)
    runner = Runner(request.recipe, cache, request.runtime, dry_run=True)
    for job in batch.jobs:
        try:
            _, video = request.span.of(partial(job.open, cache))
        except InputError as error:
            yield f"{job.name}: would fail: {error}"
            continue
        answers = runner.answer(video, job.queries, lambda step, done, total: None)
        errors = {answer.query.id: answer.error for answer in answers if answer.error}
        here = Counter(name for answer in answers if not answer.error for name in answer.steps)
        count = len(answers) - len(errors)
        due = ", ".join(f"{name} for {count - here[name]}" for name in steps if here[name] < count)
        plan = f"to compute: {due}" if due else "all cached"
        yield f"{job.name}: frames {len(video.frames)}, queries {count}, {plan}"
        yield from (f"{job.name}/{id_}: would fail: {error}" for id_, error in errors.items())
        stored = earlier.get(job.name)
        if lost := stored and replaced(stored.record, job, batch.settings, request.add, None):
            yield f"{job.name}: would replace {lost}"
        cached.update(here)
        totals.update(queries=count, masks=count * len(video.frames), overlays=1, tracks=1)
    yield ""
    yield from (f"step {name}: {cached[name]} cached, {totals['queries'] - cached[name]} to compute" for name in steps)
    files = ", ".join(f"{totals[kind]} in {kind}/" for kind in (*request.written, "tracks"))
    yield f"files in {request.out}: {files}, results.json and the report"
    missing = [weights for weights in needs(request.recipe) if not is_here(weights)]
    names = [w.repository if isinstance(w, HubModel) else w.name for w in missing]
    yield f"weights missing: {', '.join(names) or 'none'}"
