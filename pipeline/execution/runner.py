"""Runs a recipe on one video after another, computing only what the cache lacks."""

import os
import platform
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from typing import Any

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

_HANDED = MaskPrompt()


class _OtherDevice(Exception):
    """The machine's device is not the one it had when the cache last saw it."""


class Runner:
    def __init__(self, recipe: Recipe, cache: DiskCache, runtime: Runtime) -> None:
        self._steps, self._cache, self._requested = recipe.steps, cache, runtime
        self._unchecked = [*recipe.steps.values()][::-1]
        # Keys need the device, and asking PyTorch for it takes longer than a whole cached run. So what it said last
        # time on this machine is believed until a network has to run.
        machine = [platform.node(), sys.executable, version("torch"), os.environ.get("CUDA_VISIBLE_DEVICES")]
        self._machine = hash_of([machine, runtime.device, runtime.turn])
        self.runtime = Runtime(cache.get("devices", self._machine) or runtime.device, runtime.precision)

    def answer(self, video: Video, queries: Sequence[Query], progress: StepProgress) -> list[Answer]:
        seconds: dict[str, dict[str, float]] = {query.id: {} for query in queries}
        try:
            return self._answer(video, queries, progress, seconds)
        except _OtherDevice:
            return self._answer(video, queries, progress, seconds)

    def cached(self, video: Video, queries: Sequence[Query]) -> tuple[dict[str, int], dict[str, str]]:
        """Return how many queries each step has in the cache, and why others would fail. Nothing is run."""
        tracks: dict[str, dict[str, Any]] = {}
        keys: dict[str, dict[str, str]] = {}
        errors: dict[str, str] = {}
        for name, step in self._steps.items():
            due = {q for q in queries if q.id not in errors and any(q.id not in tracks[n] for n in step.inputs)}
            waiting = {query.target for query in due if isinstance(step, Vote)} - {None}
            ready = [q for q in queries if q.id not in errors and q not in due and q.target not in waiting]
            # A checkpoint's key is a hash of its file, and asking for that would download it.
            has_files = all(is_here(weights) for weights in step.weights if isinstance(weights, Released))
            context = StepContext(
                video, ready * has_files, tracks, keys, self.runtime, self._cache, lambda done, total: None
            )
            keys[name] = self._keys(step, context, errors)
            stored = self._stored(keys[name])
            tracks[name] = {id_: stored[key] for id_, key in keys[name].items() if key in stored}
        return {name: len(made.keys() - errors.keys()) for name, made in tracks.items()}, errors

    def _answer(
        self, video: Video, queries: Sequence[Query], progress: StepProgress, seconds: dict[str, dict[str, float]]
    ) -> list[Answer]:
        tracks: dict[str, dict[str, Track]] = {}
        keys: dict[str, dict[str, str]] = {}
        errors: dict[str, str] = {}
        for name, step in self._steps.items():
            alive = [query for query in queries if query.id not in errors]
            context = StepContext(video, alive, tracks, keys, self.runtime, self._cache, partial(progress, name))
            started = time.perf_counter()
            keys[name] = self._keys(step, context, errors)
            outcomes = self._stored(keys[name])
            computed = {*keys[name].values()} - outcomes.keys()
            outcomes |= self._compute(step, context, {id_: key for id_, key in keys[name].items() if key in computed})
            tracks[name] = {}
            for id_, key in keys[name].items():
                if isinstance(outcome := outcomes[key], InputError):
                    errors[id_] = str(outcome)
                else:
                    tracks[name][id_] = outcome
                if key in computed:
                    seconds[id_][name] = round(time.perf_counter() - started, 3)
        answers = []
        for query in queries:
            steps = {name: made[query.id] for name, made in tracks.items() if query.id in made}
            if query.id not in errors and not [*steps.values()][-1].masks:
                errors[query.id] = "no mask was given for any of its frames"
            own = {name: keys[name][query.id] for name in steps}
            answers.append(Answer(video.name, query, video.frames, steps, seconds[query.id], errors.get(query.id), own))
        return answers

    def _keys(self, step: Step, context: StepContext, errors: dict[str, str]) -> dict[str, str]:
        keys = {}
        for query in context.queries:
            doer = _doer(step, query)
            if isinstance(cache_key := attempt(doer.cache_key, context, query), InputError):
                errors[query.id] = str(cache_key)
            else:
                runtime = self.runtime.identity if doer.uses_models else None
                keys[query.id] = hash_of([context.video.digest, runtime, cache_key])
        return keys

    def _stored(self, keys: dict[str, str]) -> dict[str, Track | InputError]:
        stored = {key: self._cache.get("tracks", key) for key in {*keys.values()}}
        return {key: Track.from_json(data) for key, data in stored.items() if data}

    def _compute(self, step: Step, context: StepContext, keys: dict[str, str]) -> dict[str, Track | InputError]:
        """Return the outcome for each of these queries' keys."""
        askers = {keys[query.id]: query for query in context.queries if query.id in keys}
        outcomes = {}
        for doer in _HANDED, step:
            if not (queries := [query for query in askers.values() if _doer(step, query) is doer]):
                continue
            if doer.uses_models:
                self._confirm_device()
                while self._unchecked:
                    self._unchecked.pop().check()
            for query, outcome in doer.run(context, queries):
                outcomes[keys[query.id]] = outcome
                if isinstance(outcome, Track):
                    self._cache.put("tracks", keys[query.id], outcome.to_json())
        return outcomes

    def _confirm_device(self) -> None:
        believed, self.runtime = self.runtime, self._requested.resolve()
        if self.runtime != believed:
            self._cache.put("devices", self._machine, self.runtime.device)
            raise _OtherDevice


def _doer(step: Step, query: Query) -> Step:
    return _HANDED if query.mask and not step.inputs else step
