"""What a run records of the weights that it used and the files that it read."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from sayseg.pipeline.cache import DiskCache, hash_of
from sayseg.pipeline.files import stamp_of
from sayseg.pipeline.inputs.model_zoo import is_here
from sayseg.pipeline.inputs.recipe import Recipe
from sayseg.pipeline.outputs.records import Settings
from sayseg.pipeline.outputs.stored import Stored
from sayseg.pipeline.video.finding import Job
from sayseg.stages.checkpoint import Weights
from sayseg.stages.picture_files import PICTURES
from sayseg.stages.refer.masks import GivenMasks
from sayseg.stages.runtime import Runtime
from sayseg.weights import store
from sayseg.weights.catalogue import HubModel

_INCIDENTAL = {"libraries", "written", "cache", "device", "weights"}  # the last two are not known yet


class Provenance:
    def __init__(self, recipe: Recipe, settings: Settings, cache: DiskCache) -> None:
        self._weights = {name: weights for name, step in recipe.steps.items() if (weights := step.weights)}
        self._settings, self._cache = settings, cache

    def settings(self, runtime: Runtime) -> Settings:
        """Complete the settings with what is known only once the models have been fetched and the device found."""
        weights = {name: dict(map(self._named, each)) for name, each in self._weights.items()}
        device = None if runtime.device == "auto" else runtime.device
        return self._settings.model_copy(update={"weights": weights, "device": device})

    def _named(self, weights: Weights) -> tuple[str, str | None]:
        """Return the name, and the revision or a hash of the file."""
        if isinstance(weights, HubModel):
            return weights.repository, weights.revision
        name, file = (str(weights), weights) if isinstance(weights, Path) else (weights.name, store.place(weights))
        return name, self._cache.digest([file]) if is_here(weights) else None


def request_hashes(recipe: Recipe, settings: Settings, jobs: Sequence[Job]) -> dict[str, str]:
    """Hash what is asked of each video, without opening it. Files count by their sizes and times.

    If a run stops before a video, this tells whether its earlier result is the one that the run would have made.
    """
    steps = [step for step in recipe.steps.values() if not isinstance(step, GivenMasks)]
    files = [value for step in steps for value in vars(step).values() if isinstance(value, Path)]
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


def has_new_masks(stored: Stored | None) -> bool:
    """Whether a folder of masks that a result was made from has been filled anew."""
    given = stored.given if stored else {}
    return any(Path(folder).is_dir() and stamp_of(Path(folder)) != stamp for folder, stamp in given.items())
