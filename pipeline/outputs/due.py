"""The list of results that runs have set out to make. It is written before any work, so it outlives a kill.

A video is current if it is not on the list, or if its record answers the request that the list has for it.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from sayseg.pipeline.files import read_own_json, write_json
from sayseg.pipeline.outputs.layout import STATE
from sayseg.pipeline.outputs.records import to_json

_FILE = f"{STATE}/due.json"


class Due(BaseModel):
    request: str = "unknown"
    input: str | None = None
    error: str | None = None
    """Why the run failed on the video, if the earlier result was kept."""
    only_adds: bool = False
    """Whether the run was to keep all of the earlier result."""
    is_abandoned: bool = False
    """Whether the run was stopped before it finished any video, as when the input was mistyped."""


_LIST = TypeAdapter(dict[str, Due])


@dataclass(frozen=True)
class RunPlan:
    """What one run sets out to make."""

    requests: Mapping[str, str]
    """A hash for each of its videos."""
    other_shards: Mapping[str, str]
    input: str | None
    is_whole_input: bool
    only_adds: Collection[str] = ()
    outdated: Collection[str] = ()
    """Videos that --only leaves out, though the files that their results were made from have changed."""

    def begun(self, due: Mapping[str, Due], stored: Collection[str]) -> dict[str, Due]:
        """Return the list once the run has started. ``stored`` are the videos that have a result."""

        def is_still_wanted(name: str, each: Due) -> bool:
            return name in stored or not (each.is_abandoned or (self.is_whole_input and each.input == self.input))

        kept = {name: each for name, each in due.items() if is_still_wanted(name, each)}
        kept |= {name: Due(input=self.input) for name in self.outdated}
        requests = {**self.other_shards, **self.requests}
        return kept | {
            name: Due(request=request, input=self.input, only_adds=name in self.only_adds)
            for name, request in requests.items()
        }

    def ended(self, due: Mapping[str, Due], errors: Mapping[str, str | None]) -> dict[str, Due]:
        """``errors`` has the videos that the run is done with. One that a later run has asked for stays due."""
        left = dict(due)
        for name, request in self.requests.items():
            if name not in due or due[name].request != request:
                continue
            if not errors:
                left[name] = due[name].model_copy(update={"is_abandoned": True})
            elif errors.get(name) and name not in self.only_adds:
                left[name] = due[name].model_copy(update={"error": errors[name]})
            elif name in errors:
                del left[name]
        return left

    def withdrawn(self, due: Mapping[str, Due], before: Mapping[str, Due]) -> dict[str, Due]:
        """Return the list as if the run had never started."""
        requests = {**self.other_shards, **self.requests}
        return {**before, **{name: each for name, each in due.items() if each.request != requests.get(name)}}


def read_due(folder: Path) -> dict[str, Due] | None:
    return read_own_json(folder / _FILE, _LIST.validate_python)


def write_due(folder: Path, due: Mapping[str, Due]) -> None:
    """Hold the folder's lock."""
    write_json(folder / _FILE, {name: to_json(each) for name, each in due.items()})
