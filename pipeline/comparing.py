"""What changed between two runs, query by query."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sayseg.pipeline.frame_scores import Truths
from sayseg.pipeline.outputs.results import Results

Record = Mapping[str, Any]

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
    first: str | Path, second: str | Path, *, truth: str | Path | None = None, split: str | None = None
) -> list[Change]:
    """Return a change for each query of either run, scored against ``truth`` or the data set that they ran on."""
    runs = [Results.of_run(Path(folder)) for folder in (first, second)]
    truths = Truths(None if truth is None else Path(truth), split)
    changes = []
    for video in {**runs[0].videos, **runs[1].videos}:
        old, new = (run.videos.get(video, {"queries": {}}) for run in runs)
        before, after = (_scores(run, video, truths) for run in runs)
        for id_ in {**old["queries"], **new["queries"]}:
            changes.append(Change(video, id_, *_difference(old, new, id_), before.get(id_), after.get(id_)))
    return changes


def _scores(run: Results, video: str, truths: Truths) -> dict[str, float]:
    if video not in run.videos:
        return {}
    last = [*run.videos[video]["recipe"]][-1]
    return {id_: scores.mean(last) for id_, scores in truths.score(run, video, [last]).items()}


def _difference(old: Record, new: Record, id_: str) -> tuple[str | None, str]:
    for run, which in (old, "first"), (new, "second"):
        if id_ not in run["queries"]:
            return None, f"not in the {which} run"
        if error := run["queries"][id_].get("error"):
            return None, f"failed in the {which} run: {error}"
    was, now = old["queries"][id_], new["queries"][id_]
    for name in {**now["steps"], **was["steps"]}:
        if name not in was["steps"] or name not in now["steps"]:
            return name, f"only the {'second' if name in now['steps'] else 'first'} run has it"
        if was["steps"][name]["masks"] != now["steps"][name]["masks"]:
            reasons = [*_unequal(was, now, _ASKED), *_unequal(old, new, _RUN)]
            for table in "recipe", "weights":
                before, after = old[table].get(name, {}), new[table].get(name, {})
                reasons += _unequal(before, after, {**before, **after})
            return name, "; ".join(reasons) or "its input differs"
    return None, ""


def _unequal(before: Record, after: Record, keys: Any) -> Iterator[str]:
    return (f"{key} {before.get(key)!r} to {after.get(key)!r}" for key in keys if before.get(key) != after.get(key))
