"""What a run records of its settings, the weights that it used and the files that it read."""

import os
import platform
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sayseg import __version__
from sayseg.pipeline.cache import DiskCache, hash_of
from sayseg.pipeline.execution.request import Request
from sayseg.pipeline.files import stamp_of
from sayseg.pipeline.inputs.datasets.grouping import Grouping
from sayseg.pipeline.inputs.model_zoo import is_here
from sayseg.pipeline.inputs.recipe import Recipe
from sayseg.pipeline.outputs.records import DatasetLocation, Settings
from sayseg.pipeline.outputs.stored import StoredVideo
from sayseg.pipeline.video.finding import Job
from sayseg.stages.checkpoint import Weights
from sayseg.stages.picture_files import PICTURES
from sayseg.stages.refer.masks import GivenMasks
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Step
from sayseg.weights import store
from sayseg.weights.catalogue import HubModel

_LIBRARIES = "torch", "transformers", "av", "numpy"
_INCIDENTAL = {"libraries", "written", "cache", "device", "weights"}  # the last two are not known yet


def recorded_settings(request: Request, grouping: Grouping, has_own_queries: bool) -> Settings:
    """``has_own_queries`` is true of a data set whose queries are asked. Weights and device are added later."""
    noise, steps, source = request.noise, request.recipe.steps, request.path
    return Settings(
        version=__version__,
        libraries={"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}},
        recipe={name: _as_recorded(step) for name, step in steps.items()},
        step_versions={name: step.full_version for name, step in steps.items()},
        weights={},
        stopped_early=request.recipe.stopped_early,
        grouping=grouping,
        dataset=DatasetLocation(root=str(source.resolve()), split=request.split)
        if source and has_own_queries
        else None,
        speech_dir=str(request.speech_dir) if request.speech_dir else None,
        noise={"folder": str(noise.folder), "snr": noise.snr, "seed": noise.seed} if noise else None,
        part=asdict(request.span),
        written=request.written,
        cache=str(request.cache.resolve()) if request.cache else "cache",
        precision=request.precision,
        device=None,
    )


def _as_recorded(step: Step) -> dict[str, Any]:
    """A path below the working folder is recorded in one way, however it was typed."""
    paths = {name: value for name, value in vars(step).items() if isinstance(value, Path)}
    below = {name: str(path.relative_to(Path.cwd())) for name, path in paths.items() if path.is_relative_to(Path.cwd())}
    return step.model_dump(mode="json", exclude_none=True) | below


def completed_settings(settings: Settings, recipe: Recipe, runtime: Runtime, cache: DiskCache) -> Settings:
    """Add what is known only once the models have been fetched and the device found."""

    def name_and_revision(weights: Weights) -> tuple[str, str | None]:
        if isinstance(weights, HubModel):
            return weights.repository, weights.revision
        name, file = (str(weights), weights) if isinstance(weights, Path) else (weights.name, store.place(weights))
        return name, cache.digest([file]) if is_here(weights) else None

    used = {name: dict(map(name_and_revision, each)) for name, step in recipe.steps.items() if (each := step.weights)}
    return settings.model_copy(update={"weights": used, "device": None if runtime.device == "auto" else runtime.device})


def request_hashes(recipe: Recipe, settings: Settings, jobs: Sequence[Job]) -> dict[str, str]:
    """Hash what is asked of each video, without opening it. Files count by their sizes and times.

    If a run stops before a video, this tells whether its earlier result is the one that the run would have made.
    """
    steps = [step for step in recipe.steps.values() if not isinstance(step, GivenMasks)]
    files = [value for step in steps for value in vars(step).values() if isinstance(value, Path)]
    files += [file for verifier in recipe.verifiers for file in verifier.weights if isinstance(file, Path)]
    shared = hash_of([settings.model_dump(exclude=_INCIDENTAL), [*map(stamp_of, files)]])

    def asked(job: Job) -> Iterator[object]:
        for query in job.queries:
            stamps = [stamp_of(Path(file)) for file in (query.recording, query.mask) if file]
            yield query.id, query.text, query.target, repr(query.keyframe), stamps

    return {job.name: hash_of([shared, job.stamp, [*job.given.values()], [*asked(job)]]) for job in jobs}


def stamped(job: Job, recipe: Recipe) -> Job:
    given = [step for step in recipe.steps.values() if isinstance(step, GivenMasks)]
    folders = (step.folder(job.name, query) for step in given for query in job.queries)
    stamps = {os.path.abspath(folder): stamp_of(folder) for folder in folders}  # noqa: PTH100 - pathlib is slower
    return replace(job, stamp=stamp_of(job.path, PICTURES) if job.path else job.stamp, given=stamps)


def has_new_masks(stored: StoredVideo | None) -> bool:
    """Whether a folder of masks that a result was made from has been filled anew."""
    given = stored.given if stored else {}
    return any(Path(folder).is_dir() and stamp_of(Path(folder)) != stamp for folder, stamp in given.items())
