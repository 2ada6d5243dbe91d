"""Data as scripts: a page that was opened from a disk may load those, and may not fetch JSON."""

import json
from pathlib import Path
from typing import Any

from sayseg.pipeline.cache import key_of
from sayseg.pipeline.files import replacing

FOLDER = "report"
PAGE = "report.html"

_BEFORE, _AFTER = "document.currentScript.data = ", ";\n"


def script_of(video: str, kind: str) -> str:
    """Return a path from the output folder. It is also a URL, whatever the video's name holds."""
    return f"{FOLDER}/{key_of(video)}.{kind}.js"


def write_script(file: Path, data: Any) -> None:
    with replacing(file) as draft:
        draft.write_text(_BEFORE + json.dumps(data, separators=(",", ":")) + _AFTER, encoding="ascii")


def read_script(file: Path) -> Any:
    """Return None if it is missing or damaged."""
    try:
        return json.loads(file.read_text(encoding="ascii").removeprefix(_BEFORE).removesuffix(_AFTER))
    except (FileNotFoundError, ValueError):
        return None
