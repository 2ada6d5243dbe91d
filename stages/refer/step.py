"""What every referrer that reads words does, whether they were typed or spoken."""

from pathlib import Path
from typing import Any

from pydantic import field_validator

from sayseg.errors import InputError
from sayseg.stages.listen import listener
from sayseg.stages.query import Query
from sayseg.stages.step import Scene, Step


class Refer(Step, frozen=True):
    listen: str = listener.DEFAULT

    @field_validator("listen")
    @classmethod
    def _is_listener(cls, name: str) -> str:
        if name not in listener.LISTENERS:
            raise ValueError(f"{name!r} is none of {', '.join(listener.LISTENERS)}")
        return name

    def recording_key(self, scene: Scene, query: Query) -> Any:
        """Return what decides a spoken query's words, or None for a typed query."""
        if query.recording is None and query.text is None:
            raise InputError("it has neither text nor a recording")
        return query.recording and listener.decided_by(self.listen, Path(query.recording), scene.memory)

    def heard(self, scene: Scene, query: Query) -> str | None:
        """Return a spoken query's words, or None for a typed query."""
        if query.recording is None:
            return None
        if not (words := listener.transcript(self.listen, Path(query.recording), scene.memory, scene.runtime)):
            raise InputError(f"no speech was found in {query.recording}")
        return words
