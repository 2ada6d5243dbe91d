"""Runs a recipe's steps on one video after another, computing only what the cache lacks."""

import os
import platform
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from itertools import takewhile

from sayseg.errors import InputError
from sayseg.pipeline.cache import DiskCache, hash_of
from sayseg.pipeline.inputs.model_zoo import is_here
from sayseg.pipeline.inputs.recipe import Recipe
from sayseg.pipeline.outputs.answer import Answer
from sayseg.stages.fuse import Vote
from sayseg.stages.query import Query
from sayseg.stages.refer.prompt import MaskPrompt
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Step, StepContext, attempt
from sayseg.stages.track import Track
from sayseg.stages.video import Video
from sayseg.weights.released import Released

StepProgress = Callable[[str, int, int], None]
"""Takes a step's name, how much of its work is done, and how much there is."""

_MASK_PROMPT = MaskPrompt()


@dataclass
class _StepResult:
    """What one step has for a video. Each mapping is by query id."""

    keys: dict[str, str] = field(default_factory=dict)
    tracks: dict[str, Track] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)


class Runner:
    def __init__(self, recipe: Recipe, cache: DiskCache, runtime: Runtime, dry_run: bool = False) -> None:
        """A dry run computes nothing, so its answers have only the steps that are cached."""
        self._steps, self._cache, self._requested, self._dry_run = recipe.steps, cache, runtime, dry_run
        self._is_ready = False
        # Keys need the device, and asking PyTorch for it takes longer than a whole cached run. So what it said last
        # time on this machine is believed until a network has to run.
        machine = [platform.node(), sys.executable, version("torch"), os.environ.get("CUDA_VISIBLE_DEVICES")]
        self._machine = hash_of([machine, runtime.device, runtime.worker_index])
        self.runtime = Runtime(cache.get("devices", self._machine) or runtime.device, runtime.precision)

    def answer(self, video: Video, queries: Sequence[Query], progress: StepProgress) -> list[Answer]:
        results: dict[str, _StepResult] = {}
        while name := next((name for name in self._steps if name not in results), None):
            step, started = self._steps[name], time.perf_counter()
            ready = self._ready_queries(step, queries, results)
            tracks = {earlier: result.tracks for earlier, result in results.items()}
            keys = {earlier: result.keys for earlier, result in results.items()}
            context = StepContext(video, ready, tracks, keys, self.runtime, self._cache, partial(progress, name))
            result = self._look_up(step, context)
            missing = [q for q in ready if q.id in result.keys and q.id not in result.tracks and not self._dry_run]
            if any(_step_for(query, step).uses_models for query in missing):
                self._get_ready()
            if self.runtime != context.runtime:  # no network has run yet, so only look-ups are done again
                results = {each: results[each] for each in takewhile(lambda n: not self._steps[n].uses_models, results)}
                continue
            self._compute(step, context, missing, result)
            result.seconds = {query.id: round(time.perf_counter() - started, 3) for query in missing}
            results[name] = result
        return [_answer(video, query, results) for query in queries]

    def _ready_queries(self, step: Step, queries: Sequence[Query], results: Mapping[str, _StepResult]) -> list[Query]:
        """Return the queries that have not failed, and have all their inputs. Only a dry run lacks inputs."""
        alive = [query for query in queries if not any(query.id in result.errors for result in results.values())]
        # A checkpoint's key is a hash of its file, and asking for that would download it.
        if self._dry_run and not all(is_here(weights) for weights in step.weights if isinstance(weights, Released)):
            return []
        waiting = {query for query in alive if any(query.id not in results[name].tracks for name in step.inputs)}
        waiting_targets = {query.target for query in waiting if isinstance(step, Vote)} - {None}
        return [query for query in alive if query not in waiting and query.target not in waiting_targets]

    def _look_up(self, step: Step, context: StepContext) -> _StepResult:
        result = _StepResult()
        for query in context.queries:
            own_step = _step_for(query, step)
            if isinstance(key := attempt(own_step.cache_key, context, query), InputError):
                result.errors[query.id] = str(key)
            else:
                runtime = self.runtime.identity if own_step.uses_models else None
                result.keys[query.id] = hash_of([context.video.digest, runtime, key])
        entries = {key: self._cache.get("tracks", key) for key in {*result.keys.values()}}
        cached = {key: Track.from_json(entry) for key, entry in entries.items() if entry}
        result.tracks = {id_: cached[key] for id_, key in result.keys.items() if key in cached}
        return result

    def _compute(self, step: Step, context: StepContext, missing: Sequence[Query], result: _StepResult) -> None:
        """Queries that have the same key are computed once."""
        distinct = {result.keys[query.id]: query for query in missing}.values()
        outcomes = {}
        for own_step in _MASK_PROMPT, step:
            if queries := [query for query in distinct if _step_for(query, step) is own_step]:
                for query, outcome in own_step.run(context, queries):
                    outcomes[result.keys[query.id]] = outcome
                    if isinstance(outcome, Track):
                        self._cache.put("tracks", result.keys[query.id], outcome.to_json())
        for query in missing:
            if isinstance(outcome := outcomes[result.keys[query.id]], Track):
                result.tracks[query.id] = outcome
            else:
                result.errors[query.id] = str(outcome)

    def _get_ready(self) -> None:
        """Before the first network runs, find the device, and check every step's weights."""
        if not self._is_ready:
            self.runtime = self._requested.resolve()
            self._cache.put("devices", self._machine, self.runtime.device)
            for step in self._steps.values():
                step.check()
            self._is_ready = True


def _step_for(query: Query, step: Step) -> Step:
    """A query that brings its own mask skips the referrers."""
    return _MASK_PROMPT if query.mask and not step.inputs else step


def _answer(video: Video, query: Query, results: Mapping[str, _StepResult]) -> Answer:
    done = {name: result for name, result in results.items() if query.id in result.tracks}
    error = next((result.errors[query.id] for result in results.values() if query.id in result.errors), None)
    final = [*results.values()][-1].tracks.get(query.id)
    if final and not final.masks:
        error = "no mask was given for any of its frames"
    return Answer(
        video.name,
        query,
        video.frames,
        steps={name: result.tracks[query.id] for name, result in done.items()},
        seconds={name: result.seconds[query.id] for name, result in results.items() if query.id in result.seconds},
        error=error,
        keys={name: result.keys[query.id] for name, result in done.items()},
    )
