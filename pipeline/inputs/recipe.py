"""A recipe: named steps, read from TOML."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, cast, get_args

from pydantic import ValidationError

from sayseg.errors import UsageError
from sayseg.pipeline.files import explain
from sayseg.pipeline.inputs.datasets.grouping import Grouping
from sayseg.stages.fuse import Threshold, Vote
from sayseg.stages.listen.recording import Noise
from sayseg.stages.plugins import PLUGIN_NAME, Plugin, PluginStep
from sayseg.stages.propagate.aot import AotPropagate
from sayseg.stages.propagate.plugin import PluginPropagate
from sayseg.stages.propagate.sam2 import Sam2Propagate
from sayseg.stages.refer.masks import GivenMasks
from sayseg.stages.refer.plugin import PluginRefer
from sayseg.stages.refer.referformer.step import ReferFormerRefer
from sayseg.stages.refer.step import LISTEN
from sayseg.stages.refer.verify.choice import ServerChoice, VerifierChoice, choose_verifier
from sayseg.stages.refer.zeroshot.step import ZeroShot
from sayseg.stages.step import Step
from sayseg.weights.catalogue import SAM2
from sayseg.weights.released import AOT, REFERFORMER

Tables = dict[str, dict[str, Any]]

DEFAULT = "zeroshot"
SHIPPED = {file.stem: file for file in sorted(Path(__file__).with_name("recipes").glob("*.toml"))}

_BACK_ENDS: dict[str, Mapping[str, type[Step]]] = {
    "refer": {"zeroshot": ZeroShot, **dict.fromkeys(REFERFORMER, ReferFormerRefer)},
    "propagate": {**dict.fromkeys(SAM2, Sam2Propagate), **dict.fromkeys(AOT, AotPropagate)},
}
_FROM_FILE: dict[str, type[Step]] = {"refer": ReferFormerRefer, "propagate": AotPropagate}
_PLUGINS: dict[str, type[PluginStep]] = {"refer": PluginRefer, "propagate": PluginPropagate}


@dataclass(frozen=True)
class Recipe:
    steps: Mapping[str, Step]
    """In an order in which they can run. The last gives the result."""
    group: Grouping
    """How a data set's own expressions are grouped for votes."""
    stopped_early: bool
    uses_keyframes: bool
    """Whether any step does, including those after --until."""

    @property
    def verifiers(self) -> list[VerifierChoice]:
        return [step.verifier for step in self.steps.values() if isinstance(step, ZeroShot)]


@dataclass(frozen=True)
class Changes:
    """What the command line may alter in a recipe."""

    listen: str | None = None
    verifier: str | Path | None = None
    refer: Sequence[str | Path] = ()
    propagate: str | None = None
    thr: Threshold | None = None
    thr_s: Threshold | None = None
    until: str | None = None
    group: str | None = None
    noise: Noise | None = None


def load_recipe(recipe: str | Path, changes: Changes) -> Recipe:
    tables, group, home = _read(recipe)
    if (group := changes.group or group) not in get_args(Grouping):
        raise UsageError(f"cannot group expressions by {group!r}: choose {', '.join(get_args(Grouping))}")
    if changes.refer or changes.propagate:
        if recipe != DEFAULT:
            raise UsageError(f"--refer and --propagate change the default recipe: make the change in {recipe} itself")
        tables = _rearranged(tables, changes)
    settings = {"listen": changes.listen, "noise": changes.noise, "thr": changes.thr, "thr_s": changes.thr_s}
    verifier = None if changes.verifier is None else choose_verifier(changes.verifier)
    steps = {name: _step(name, table, home, settings | {"verifier": verifier}) for name, table in tables.items()}
    if verifier and not any(isinstance(step, ZeroShot) for step in steps.values()):
        raise UsageError("--verifier is a setting of the zeroshot referrer, and no step of this run refers with that")
    last = [*steps][-1] if changes.until is None else changes.until
    uses_keyframes = any(step.uses_keyframes for step in steps.values())
    return Recipe(_ordered(steps, last), cast(Grouping, group), last != [*steps][-1], uses_keyframes)


def _read(recipe: str | Path) -> tuple[Tables, Any, Path]:
    """Return the steps' tables, the grouping, and the folder that their paths start from."""
    if not (file := SHIPPED.get(str(recipe), Path(recipe))).is_file():
        raise UsageError(f"{recipe} is neither a file nor a recipe: choose {', '.join(SHIPPED)}")
    try:
        document = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"{recipe} is not TOML in UTF-8: {error}") from error
    tables, group = document.pop("steps", None), document.pop("group", "declared")
    if document or not tables or not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
        raise UsageError(f"{recipe} must hold [steps.NAME] tables, perhaps a group, and nothing else")
    return tables, group, Path(recipe).parent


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
        if is_default := referrer == default["coarse"]["refer"]:
            # With nothing to carry masks between sampled frames, every frame has to be examined.
            tables[coarse] = default["coarse"] | tables[coarse] | ({"every": 1} if propagator == "none" else {})
        if propagator != "none":
            # Another referrer's empty masks may be mere misses, and AOT and plug-ins are left as their authors meant.
            recover = default["refined"]["recover"] if is_default else "keyframe" if propagator in SAM2 else False
            tables[refined] = {"propagate": propagator, "input": coarse, "recover": recover}
        voters.append([*tables][-1])
    return tables | {"final": default["final"] | {"vote": voters}}


def _step(name: str, table: dict[str, Any], home: Path, settings: Mapping[str, Any]) -> Step:
    """Those of ``settings`` that the step has replace the table's."""
    jobs = [job for job in (*_BACK_ENDS, "vote") if job in table]
    if len(jobs) != 1:
        raise UsageError(f"step {name} must have exactly one of refer, propagate and vote")
    job = jobs[0]
    kind: type[Step]
    if job == "vote":
        kind = Vote
    elif isinstance(table[job], str) and table[job] in _BACK_ENDS[job]:
        kind = _BACK_ENDS[job][table[job]]
    elif job == "refer" and (folder := home / str(table[job])).is_dir():
        kind, table = GivenMasks, table | {job: folder}
    elif (file := home / str(table[job])).is_file():
        kind, table = _FROM_FILE[job], table | {job: file}
    elif PLUGIN_NAME.fullmatch(str(table[job])):
        kind = _PLUGINS[job]
        table = table | {"plugin": Plugin.find(table[job], home, kind.method)}
        table |= {"checkpoint": home / str(table["checkpoint"])} if "checkpoint" in table else {}
    else:
        nearest = get_close_matches(str(table[job]), _BACK_ENDS[job], 2) or [*_BACK_ENDS[job]][:1]
        raise UsageError(
            f"step {name} cannot {job} with {str(table[job])!r}: give a checkpoint file, module:Class, "
            f"{'a folder of masks, ' * (job == 'refer')}or a name from 'sayseg weights', like {' or '.join(nearest)}"
        )
    table |= {key: value for key, value in settings.items() if value is not None and key in kind.model_fields}
    if isinstance(listen := table.get("listen"), str) and listen not in LISTEN:
        file = Path(listen) if settings["listen"] else home / listen
        table |= {"listen": file if file.is_file() else listen}
    if kind is ZeroShot and "verifier" in table and not settings["verifier"]:
        table |= {"verifier": _recipes_own_verifier(name, table["verifier"], home)}
    try:
        return kind.model_validate(table)
    except ValidationError as error:
        raise UsageError(f"step {name}: {explain(error)}") from error


def _recipes_own_verifier(step: str, setting: Any, home: Path) -> VerifierChoice:
    """A recipe may come from a stranger, so it cannot decide where the frames and the key are sent."""
    if isinstance(verifier := choose_verifier(setting, home), ServerChoice):
        raise UsageError(
            f"step {step} would send frames to {verifier.address.url}, which a recipe cannot decide: "
            "name that URL or another verifier with --verifier"
        )
    return verifier


def _ordered(steps: Mapping[str, Step], last: str) -> dict[str, Step]:
    """Return the steps that ``last`` depends on, each after its inputs."""
    for name in (last, *(name for step in steps.values() for name in step.inputs)):
        if name not in steps:
            raise UsageError(f"there is no step {name!r}: the recipe has {', '.join(steps)}")
    needs, waiting = {}, [last]
    for name in waiting:
        needs[name] = steps[name].inputs
        waiting += [needed for needed in needs[name] if needed not in waiting]
    try:
        order = [*TopologicalSorter(needs).static_order()]
    except CycleError as error:
        raise UsageError(f"the steps {' and '.join(error.args[1][1:])} wait for themselves") from error
    written = [name for name in steps if name in needs]
    in_order = all(written.index(needed) < written.index(name) for name in written for needed in needs[name])
    return {name: steps[name] for name in (written if in_order else order)}
