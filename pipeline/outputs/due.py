"""The list of results that runs have set out to make. It is written before any work, so it outlives a kill.

A video is current if it is not on the list, or if its record answers the request that the list has for it.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from sayseg.pipeline.files import write_json
from sayseg.pipeline.outputs.layout import STATE
from sayseg.pipeline.outputs.records import to_json

_FILE = f"{STATE}/due.json"


class Due(BaseModel):
    request: str = "unknown"
    input: str | None = None
    error: str | None = None
    """Why the run failed on the video, if the earlier result was kept."""


_LIST = TypeAdapter(dict[str, Due])


@dataclass(frozen=True)
class Plan:
    """What one run sets out to make."""

    requests: Mapping[str, str]
    """A hash for each of its videos."""
    other_shards: Mapping[str, str]
    input: str | None
    is_whole_input: bool

    def begun(self, due: Mapping[str, Due], stored: Collection[str]) -> dict[str, Due]:
        """Return the list once the run has started. ``stored`` are the videos that have a result."""
        of_this_input = {name for name, each in due.items() if self.is_whole_input and each.input == self.input}
        removed_from_it = {name for name in of_this_input if name not in stored and name not in self.other_shards}
        # Another shard may write elsewhere, so its videos are due here only if they have a result to be outdated.
        requests = {name: request for name, request in self.other_shards.items() if name in stored}
        requests |= self.requests
        kept = {name: each for name, each in due.items() if name not in removed_from_it}
        return kept | {name: Due(request=request, input=self.input) for name, request in requests.items()}

    def ended(self, due: Mapping[str, Due], done: Mapping[str, str | None]) -> dict[str, Due]:
        """A video that a later run has asked for in another way stays due for that run."""
        ours = {name for name in done if name in due and due[name].request == self.requests[name]}
        failed = {name: due[name].model_copy(update={"error": error}) for name in ours if (error := done[name])}
        return {name: each for name, each in due.items() if name not in ours} | failed

    def withdrawn(self, due: Mapping[str, Due], before: Mapping[str, Due]) -> dict[str, Due]:
        """Return the list as if the run had never started."""
        requests = {**self.other_shards, **self.requests}
        return {**before, **{name: each for name, each in due.items() if each.request != requests.get(name)}}


def read_due(folder: Path) -> dict[str, Due] | None:
    try:
        return _LIST.validate_python(json.loads((folder / _FILE).read_bytes()))
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None


def write_due(folder: Path, due: Mapping[str, Due]) -> None:
    """Hold the folder's lock."""
    write_json(folder / _FILE, {name: to_json(each) for name, each in due.items()})
