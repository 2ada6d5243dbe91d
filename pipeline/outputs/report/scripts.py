"""Data as scripts: a page that was opened from a disk may load those, and may not fetch JSON."""

import json
from pathlib import Path
from typing import Any

from sayseg.pipeline.files import atomic_file

_BEFORE, _AFTER = "document.currentScript.data = ", ";\n"


def write_script(file: Path, data: Any) -> None:
    with atomic_file(file) as draft:
        draft.write_text(_BEFORE + json.dumps(data, separators=(",", ":")) + _AFTER, encoding="ascii")


def read_script(file: Path) -> Any:
    """Return None if it is missing or damaged."""
    try:
        return json.loads(file.read_text(encoding="ascii").removeprefix(_BEFORE).removesuffix(_AFTER))
    except FileNotFoundError, ValueError:
        return None
