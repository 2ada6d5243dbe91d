"""A recipe: named steps, read from TOML."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sayseg.errors import UsageError
from sayseg.pipeline.files import explain
from sayseg.stages.fuse import Threshold, Vote
from sayseg.stages.propagate.sam2 import Sam2Propagate
from sayseg.stages.refer.given import GivenMasks
from sayseg.stages.refer.zeroshot import ZeroShot
from sayseg.stages.step import Step
from sayseg.weights.catalogue import SAM2

Tables = dict[str, dict[str, Any]]
Recipe = Mapping[str, Step]
"""Steps in an order in which they can run. The last gives the result."""

DEFAULT = "zeroshot"

_BACK_ENDS: dict[str, Mapping[str, type[Step]]] = {
    "refer": {"zeroshot": ZeroShot},
    "propagate": dict.fromkeys(SAM2, Sam2Propagate),
}


@dataclass(frozen=True)
class Changes:
    """What the command line may alter in a recipe."""

    listen: str | None = None
    refer: Sequence[str | Path] = ()
    propagate: str | None = None
    thr: Threshold | None = None
    thr_s: Threshold | None = None
    until: str | None = None


def load_recipe(recipe: str | Path, changes: Changes) -> Recipe:
    tables, home = _read(recipe)
    if changes.refer or changes.propagate:
        if recipe != DEFAULT:
            raise UsageError(f"--refer and --propagate change the default recipe: make the change in {recipe} itself")
        tables = _rearranged(tables, changes)
    for table in tables.values():
        if changes.listen and _is_named(table, "refer"):
            table["listen"] = changes.listen
        if "vote" in table:
            table |= {name: value for name in ("thr", "thr_s") if (value := getattr(changes, name)) is not None}
    steps = {name: _step(name, table, home) for name, table in tables.items()}
    return _ordered(steps, [*steps][-1] if changes.until is None else changes.until)


def _read(recipe: str | Path) -> tuple[Tables, Path]:
    """Return the steps' tables, and the folder that their paths start from."""
    shipped = {file.name.removesuffix(".toml"): file for file in files(__package__).joinpath("recipes").iterdir()}
    if recipe not in shipped and not Path(recipe).is_file():
        raise UsageError(f"{recipe} is neither a file nor a recipe: choose {', '.join(sorted(shipped))}")
    try:
        document = tomllib.loads(shipped.get(recipe, Path(recipe)).read_text(encoding="utf-8-sig"))  # type: ignore[arg-type]
    except ValueError as error:
        raise UsageError(f"{recipe} is not TOML in UTF-8: {error}") from error
    tables = document.pop("steps", None)
    if document or not tables or not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
        raise UsageError(f"{recipe} must hold [steps.NAME] tables and nothing else")
    return tables, Path(recipe).parent


def _rearranged(default: Tables, changes: Changes) -> Tables:
    """Give each referrer its own propagation, and vote among them."""
    referrers = changes.refer or [default["coarse"]["refer"]]
    propagator = changes.propagate or default["refined"]["propagate"]
    tables: Tables = {}
    voters = []
    for number, referrer in enumerate(referrers, 1):
        suffix = f"-{number}" if len(referrers) > 1 else ""
        coarse, refined = f"coarse{suffix}", f"refined{suffix}"
        tables[coarse] = {"refer": referrer}
        if _is_named(tables[coarse], "refer"):
            # With nothing to carry masks between sampled frames, every frame has to be examined.
            tables[coarse] = default["coarse"] | tables[coarse] | ({"every": 1} if propagator == "none" else {})
        if propagator != "none":
            tables[refined] = {"propagate": propagator, "input": coarse}
        voters.append([*tables][-1])
    return tables | {"final": default["final"] | {"vote": voters}}


def _is_named(table: Mapping[str, Any], job: str) -> bool:
    return isinstance(table.get(job), str) and table[job] in _BACK_ENDS[job]


def _step(name: str, table: dict[str, Any], home: Path) -> Step:
    jobs = [job for job in (*_BACK_ENDS, "vote") if job in table]
    if len(jobs) != 1:
        raise UsageError(f"step {name} must have exactly one of refer, propagate and vote")
    job = jobs[0]
    kind: type[Step]
    if job == "vote":
        kind = Vote
    elif _is_named(table, job):
        kind = _BACK_ENDS[job][table[job]]
    elif job == "refer" and (folder := home / str(table[job])).is_dir():
        kind, table = GivenMasks, table | {job: folder}
    else:
        choices = [*_BACK_ENDS[job], *["a folder of masks"] * (job == "refer")]
        raise UsageError(f"step {name} cannot {job} with {str(table[job])!r}: choose {', '.join(choices)}")
    try:
        return kind.model_validate(table)
    except ValidationError as error:
        raise UsageError(f"step {name}: {explain(error)}") from error


def _ordered(steps: Mapping[str, Step], last: str) -> Recipe:
    """Return the steps that ``last`` depends on, each after its inputs."""
    for name in (last, *(name for step in steps.values() for name in step.inputs)):
        if name not in steps:
            raise UsageError(f"there is no step {name!r}: the recipe has {', '.join(steps)}")
    needs, waiting = {}, [last]
    for name in waiting:
        needs[name] = steps[name].inputs
        waiting += [needed for needed in needs[name] if needed not in waiting]
    try:
        return {name: steps[name] for name in TopologicalSorter(needs).static_order()}
    except CycleError as error:
        raise UsageError(f"the steps {' and '.join(error.args[1][1:])} wait for themselves") from error
