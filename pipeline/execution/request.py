"""What a user asks of a run."""

import os
import platform
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sayseg import __version__
from sayseg.errors import UsageError
from sayseg.pipeline.inputs.datasets.grouping import Grouping
from sayseg.pipeline.inputs.noise import Noise
from sayseg.pipeline.inputs.queries import QueryInput
from sayseg.pipeline.inputs.recipe import Recipe
from sayseg.pipeline.outputs.layout import FOLDERS, OPTIONAL
from sayseg.pipeline.outputs.records import Place, Settings
from sayseg.pipeline.video.part import Span
from sayseg.stages.refer.masks import GivenMasks
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Step
from sayseg.stages.video import Picture

_LIBRARIES = "torch", "transformers", "av", "numpy"


@dataclass(frozen=True)
class Request:
    source: Path | Picture
    recipe: Recipe
    said: Sequence[QueryInput] = ()
    out: Path | None = None
    cache: Path | None = None
    speech_dir: Path | None = None
    split: str | None = None
    same_target: bool = False
    runtime: Runtime = field(default_factory=Runtime)
    noise: Noise | None = None
    table: Path | None = None
    only: Sequence[str] = ()
    write: Sequence[str] = OPTIONAL
    corrections: Path | None = None
    span: Span = field(default_factory=Span)
    shard: str | None = None
    workers: int | None = None
    ray: str | None = None
    add: bool = False

    @property
    def path(self) -> Path | None:
        """The input, unless it is an array."""
        return self.source if isinstance(self.source, Path) else None

    @property
    def written(self) -> list[str]:
        return [kind for kind in OPTIONAL if kind in self.write]

    @property
    def cache_folder(self) -> Path | None:
        return self.cache or (self.out and self.out / "cache")

    @property
    def mask_folders(self) -> list[Path]:
        return [step.refer for step in self.recipe.steps.values() if isinstance(step, GivenMasks)]

    def check(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise UsageError("--workers takes a number from 1")
        if sum(map(bool, (self.speech_dir, self.said, self.table))) > 1:
            raise UsageError("give the queries one way: by --text and --speech, by --speech-dir, or by --queries")
        if self.add and not self.out:
            raise UsageError("add keeps the queries of an output folder, and none was given")
        if unknown := {*self.write} - {*OPTIONAL, "none"}:
            raise UsageError(f"--write takes {', '.join(OPTIONAL)} or none, not {min(unknown)!r}")
        noise = self.noise.folder if self.noise else None
        read = [*filter(None, (self.path, self.table, self.corrections, self.speech_dir, noise)), *self.mask_folders]
        for path in read:
            if not path.exists():
                raise UsageError(f"{path} does not exist")
        self.require_outside_output(read)

    def require_outside_output(self, read: Iterable[str | Path]) -> None:
        """Links are followed."""
        written = tuple(f"{(self.out / name).resolve()}{os.sep}" for name in FOLDERS) if self.out else ()
        for path in read if written else ():
            if f"{os.path.realpath(path)}{os.sep}".startswith(written):
                raise UsageError(f"this run would overwrite {path}, which it reads: use another --out")

    def settings(self, grouping: Grouping, has_own_queries: bool) -> Settings:
        """``has_own_queries`` is true of a data set whose queries are asked. Weights and device are added later."""
        noise, steps = self.noise, self.recipe.steps
        return Settings(
            version=__version__,
            libraries={"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}},
            recipe={name: _as_recorded(step) for name, step in steps.items()},
            step_versions={name: step.full_version for name, step in steps.items()},
            weights={},
            stopped_early=self.recipe.stopped_early,
            grouping=grouping,
            dataset=Place(root=str(self.path.resolve()), split=self.split) if self.path and has_own_queries else None,
            speech_dir=str(self.speech_dir) if self.speech_dir else None,
            noise={"folder": str(noise.folder), "snr": noise.snr, "seed": noise.seed} if noise else None,
            part=asdict(self.span),
            written=self.written,
            cache=str(self.cache.resolve()) if self.cache else "cache",
            precision=self.runtime.precision,
            device=None,
        )


def _as_recorded(step: Step) -> dict[str, Any]:
    """A path below the working folder is recorded in one way, however it was typed."""
    paths = {name: value for name, value in vars(step).items() if isinstance(value, Path)}
    below = {name: str(path.relative_to(Path.cwd())) for name, path in paths.items() if path.is_relative_to(Path.cwd())}
    return step.model_dump(mode="json", exclude_none=True) | below
