"""What changed between two runs, query by query."""

from dataclasses import dataclass
from pathlib import Path

from sayseg.pipeline.outputs.records import DatasetLocation, unequal
from sayseg.pipeline.outputs.report.frame_scores import OpenDatasets
from sayseg.pipeline.outputs.results import Results

_ASKED = "text", "heard", "target", "corrected"
_RUN = "part", "noise", "device", "precision", "version"


@dataclass(frozen=True)
class Change:
    video: str
    id: str
    step: str | None
    """The first step whose masks differ. None if none does, or if a run has no answer."""
    why: str
    """What differs in how they were made. Empty if the runs agree."""
    before: float | None = None
    after: float | None = None
    """J&F, where there is truth."""


def compare(
    first: str | Path,
    second: str | Path,
    *,
    truth: str | Path | None = None,
    split: str | None = None,
    mixed: bool = False,
) -> list[Change]:
    """Return a change for each query of either run, scored against ``truth`` or the data set that they ran on."""
    old, new = (Results.of_run(Path(folder)).current(None, mixed=mixed, gaps=True) for folder in (first, second))
    datasets, changes = OpenDatasets(), []
    named = None if truth is None else datasets.named(Path(truth), split)
    with old.undisturbed(), new.undisturbed():
        for video in {**old.stored, **new.stored}:
            before, after = (_scores(run, video, datasets, named) for run in (old, new))
            for id_ in {id_: None for run in (old, new) if video in run.stored for id_ in run[video].queries}:
                changes.append(Change(video, id_, *_difference(old, new, video, id_), before.get(id_), after.get(id_)))
    return changes


def _scores(run: Results, video: str, datasets: OpenDatasets, named: DatasetLocation | None) -> dict[str, float]:
    if video not in run.stored or not (place := named or run[video].annotated_by):
        return {}
    return {id_: scores.mean for id_, scores in datasets.score(place, run, video, every_step=False).items()}


def _difference(old: Results, new: Results, video: str, id_: str) -> tuple[str | None, str]:
    for run, which in (old, "first"), (new, "second"):
        if video not in run.stored or id_ not in run[video].queries:
            return None, f"not in the {which} run"
        if error := run[video].queries[id_].error:
            return None, f"failed in the {which} run: {error}"
    was, now = old[video].queries[id_], new[video].queries[id_]
    before, after = old[video].settings_of(id_), new[video].settings_of(id_)
    for name in {**now.steps, **was.steps}:
        if name not in was.steps or name not in now.steps:
            return name, f"only the {'second' if name in now.steps else 'first'} run has it"
        if was.steps[name].masks != now.steps[name].masks:
            reasons = [*unequal(vars(was), vars(now), _ASKED), *unequal(vars(before), vars(after), _RUN)]
            return name, "; ".join(reasons + before.step_differences(after, name)) or "its input differs"
    return None, ""
