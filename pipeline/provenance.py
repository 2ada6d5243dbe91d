"""What a run records of how it was made: its resolved recipe, weights and versions."""

import platform
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sayseg import __version__
from sayseg.pipeline.cache import Cache
from sayseg.pipeline.provision import is_here
from sayseg.pipeline.request import Request, Work
from sayseg.stages.checkpoint import Weights
from sayseg.stages.runtime import Runtime
from sayseg.weights import store
from sayseg.weights.catalogue import HubModel

_LIBRARIES = "torch", "transformers", "av", "numpy"


class Provenance:
    def __init__(self, request: Request, work: Work, cache: Cache) -> None:
        noise, self._steps, self._cache = request.noise, request.recipe.steps, cache
        self._weights = {name: step.weights for name, step in self._steps.items()}
        self._fixed = {
            "version": __version__,
            "libraries": {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}},
            "recipe": {name: step.model_dump(mode="json", exclude_none=True) for name, step in self._steps.items()},
            "stopped_early": request.recipe.stopped_early,
            "grouping": work.grouping,
            "dataset": work.dataset and {"root": str(work.dataset.resolve()), "split": request.split},
            "part": asdict(request.span),
            "noise": noise and {"folder": str(noise.folder), "snr": noise.snr, "seed": noise.seed},
            "written": request.written,
            "cache": str(request.cache.resolve()) if request.cache else "cache",
            "precision": request.runtime.precision,
        }

    def to_json(self, runtime: Runtime) -> dict[str, Any]:
        weights = {name: dict(map(self._named, each)) for name, each in self._weights.items() if each}
        return self._fixed | {"weights": weights, "device": None if runtime.device == "auto" else runtime.device}

    def _named(self, weights: Weights) -> tuple[str, str | None]:
        """Return the name, and the revision or a hash of the file."""
        if isinstance(weights, HubModel):
            return weights.repository, weights.revision
        name, file = (str(weights), weights) if isinstance(weights, Path) else (weights.name, store.place(weights))
        return name, self._cache.digest([file]) if is_here(weights) else None
