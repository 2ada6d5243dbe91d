"""What a user asks of a run. The command line and ``sayseg.run`` both fill it in by the names of their options."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, PlainValidator, SkipValidation, ValidationError

from sayseg.errors import UsageError
from sayseg.pipeline.files import explain
from sayseg.pipeline.inputs.queries import QueryInput
from sayseg.pipeline.inputs.recipe import Changes, Recipe, load_recipe
from sayseg.pipeline.outputs.layout import FOLDERS, OPTIONAL
from sayseg.pipeline.video.trimming import Moment, Span
from sayseg.stages.fuse import Threshold
from sayseg.stages.listen.recording import Noise
from sayseg.stages.refer.masks import GivenMasks
from sayseg.stages.runtime import Runtime
from sayseg.stages.video import Picture


def as_list(given: Any) -> list[Any]:
    """An option that may be repeated also takes one value alone."""
    return [given] if isinstance(given, str | os.PathLike) else [*(given or ())]


type Several[T] = Annotated[list[T], PlainValidator(as_list)]


class Request(BaseModel, frozen=True, arbitrary_types_allowed=True):
    source: Annotated[Path | Picture, PlainValidator(lambda x: Path(x) if isinstance(x, str | os.PathLike) else x)]
    said: SkipValidation[Sequence[QueryInput]]
    """The typed and spoken queries, in the order that numbers them."""
    table: Path | None
    speech_dir: Path | None
    corrections: Path | None
    same_target: bool
    split: str | None
    only: Several[str]
    start: SkipValidation[Moment | str | None]
    end: SkipValidation[Moment | str | None]

    recipe_name: SkipValidation[str | Path] = Field(alias="recipe")
    listen: SkipValidation[str | None]
    verifier: SkipValidation[str | Path | None]
    refer: Several[str | Path]
    propagate: SkipValidation[str | None]
    thr: SkipValidation[Threshold | None]
    thr_s: SkipValidation[Threshold | None]
    until: str | None
    group: str | None
    noise_folder: Path | None = Field(alias="noise")
    snr: float | None
    seed: int

    out: Path | None
    cache: Path | None
    write: Several[str]
    add: bool

    device: str
    precision: str
    workers: int | None
    ray: str | None
    shard: str | None

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        """Raise ``UsageError`` for all that can be seen to be wrong without opening a video."""
        try:
            request = cls.model_validate(options)
        except ValidationError as error:
            raise UsageError(explain(error)) from error
        request._check()
        return request

    @cached_property
    def recipe(self) -> Recipe:
        changes = Changes(**{field.name: getattr(self, field.name) for field in fields(Changes)})
        return load_recipe(self.recipe_name, changes)

    @cached_property
    def noise(self) -> Noise | None:
        if self.noise_folder is None and self.snr is None:
            return None
        if self.noise_folder is None or self.snr is None or not abs(self.snr) <= 100:
            raise UsageError("--noise and --snr go together, with decibels from -100 to 100")
        return Noise(self.noise_folder, self.snr, self.seed)

    @cached_property
    def span(self) -> Span:
        return Span.given(self.start, self.end)

    @cached_property
    def runtime(self) -> Runtime:
        return Runtime(self.device, self.precision)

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

    def require_outside_output(self, read: Iterable[str | Path]) -> None:
        """Links are followed."""
        written = tuple(f"{(self.out / name).resolve()}{os.sep}" for name in FOLDERS) if self.out else ()
        for path in read if written else ():
            if f"{os.path.realpath(path)}{os.sep}".startswith(written):
                raise UsageError(f"this run would overwrite {path}, which it reads: use another --out")

    def _check(self) -> None:
        _ = self.recipe, self.runtime, self.span  # each checks its own options
        _ = [verifier.weights for verifier in self.recipe.verifiers]  # a wrong name fails before --out is touched
        if self.workers is not None and self.workers < 1:
            raise UsageError("--workers takes a number from 1")
        if sum(map(bool, (self.speech_dir, self.said, self.table))) > 1:
            raise UsageError("give the queries one way: by --text and --speech, by --speech-dir, or by --queries")
        if self.add and not self.out:
            raise UsageError("add keeps the queries of an output folder, and none was given")
        if unknown := {*self.write} - {*OPTIONAL, "none"}:
            raise UsageError(f"--write takes {', '.join(OPTIONAL)} or none, not {min(unknown)!r}")
        files = self.path, self.table, self.corrections, self.speech_dir, self.noise_folder
        read = [*filter(None, files), *self.mask_folders]
        for path in read:
            if not path.exists():
                raise UsageError(f"{path} does not exist")
        self.require_outside_output(read)
