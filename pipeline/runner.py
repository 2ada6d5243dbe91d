"""Runs a recipe on one video after another, computing only what the cache lacks."""

import os
import platform
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version

from sayseg.errors import InputError
from sayseg.pipeline.answer import Answer
from sayseg.pipeline.cache import Cache, key_of
from sayseg.pipeline.recipe import Recipe
from sayseg.stages.query import Query
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Scene, Step, attempt
from sayseg.stages.track import Track
from sayseg.stages.video import Video

StepProgress = Callable[[str, int, int], None]
"""Takes a step's name, how much of its work is done, and how much there is."""


class _OtherDevice(Exception):
    """The machine's device is not the one it had when the cache last saw it."""


class Runner:
    def __init__(self, recipe: Recipe, cache: Cache, runtime: Runtime) -> None:
        self._steps, self._cache, self._requested = recipe.steps, cache, runtime
        self._unchecked = [*recipe.steps.values()][::-1]
        # Keys need the device, and asking PyTorch for it takes longer than a whole cached run. So what it said last
        # time on this machine is believed until a network has to run.
        machine = [platform.node(), sys.executable, version("torch"), os.environ.get("CUDA_VISIBLE_DEVICES")]
        self._machine = key_of([machine, runtime.device])
        self.runtime = Runtime(cache.get("devices", self._machine) or runtime.device, runtime.precision)

    def answer(self, video: Video, queries: Sequence[Query], progress: StepProgress) -> list[Answer]:
        seconds: dict[str, dict[str, float]] = {query.id: {} for query in queries}
        try:
            return self._answer(video, queries, progress, seconds)
        except _OtherDevice:
            return self._answer(video, queries, progress, seconds)

    def _answer(
        self, video: Video, queries: Sequence[Query], progress: StepProgress, seconds: dict[str, dict[str, float]]
    ) -> list[Answer]:
        tracks: dict[str, dict[str, Track]] = {}
        keys: dict[str, dict[str, str]] = {}
        errors: dict[str, str] = {}
        for name, step in self._steps.items():
            alive = [query for query in queries if query.id not in errors]
            scene = Scene(video, alive, tracks, keys, self.runtime, self._cache, partial(progress, name))
            started = time.perf_counter()
            keys[name] = self._keys(step, scene, errors)
            outcomes, computed = self._outcomes(step, scene, keys[name])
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

    def _keys(self, step: Step, scene: Scene, errors: dict[str, str]) -> dict[str, str]:
        runtime = self.runtime.identity if step.uses_models else None
        keys = {}
        for query in scene.queries:
            if isinstance(decided_by := attempt(step.decided_by, scene, query), InputError):
                errors[query.id] = str(decided_by)
            else:
                keys[query.id] = key_of([scene.video.digest, runtime, decided_by])
        return keys

    def _outcomes(
        self, step: Step, scene: Scene, keys: dict[str, str]
    ) -> tuple[dict[str, Track | InputError], set[str]]:
        """Return the outcome for each key, and which of them were computed now."""
        askers = {keys[query.id]: query for query in scene.queries if query.id in keys}
        stored = {key: self._cache.get("tracks", key) for key in askers}
        outcomes: dict[str, Track | InputError] = {key: Track.from_json(data) for key, data in stored.items() if data}
        computed = askers.keys() - outcomes.keys()
        if computed:
            if step.uses_models:
                self._confirm_device()
                while self._unchecked:
                    self._unchecked.pop().check()
            for query, outcome in step.run(scene, [query for key, query in askers.items() if key in computed]):
                outcomes[keys[query.id]] = outcome
                if isinstance(outcome, Track):
                    self._cache.put("tracks", keys[query.id], outcome.to_json())
        return outcomes, computed

    def _confirm_device(self) -> None:
        believed, self.runtime = self.runtime, self._requested.resolve()
        if self.runtime != believed:
            self._cache.put("devices", self._machine, self.runtime.device)
            raise _OtherDevice
