"""A query: which object is meant."""

import re
from dataclasses import dataclass
from pathlib import Path

from sayseg.errors import UsageError


@dataclass(frozen=True)
class Query:
    """An id with text or a recording. With neither, the id only names masks that were made elsewhere.

    Queries on one video that have the same ``target`` describe the same object, and are voted together.
    """

    id: str
    text: str | None = None
    recording: str | Path | None = None
    target: str | None = None

    def __post_init__(self) -> None:
        require_plain_name(self.id, "query id")
        if self.text is not None and self.recording is not None:
            raise UsageError(f"query {self.id} has both text and a recording: give one")


def require_plain_name(name: str, what: str) -> None:
    """Refuse a name that, used as a file's, would point into another folder on some system."""
    if not isinstance(name, str) or not name.strip(". ") or re.search(r"[/\\\0]|^[A-Za-z]:", name):
        raise UsageError(f"{name!r} cannot be a {what}: it must be text that can name a file")
