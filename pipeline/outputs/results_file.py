"""The text of results.json, with a line for each video's settings and one for each query.

Python's own indenting is far slower, which shows when thousands of cached videos are run again.
"""

import json
from collections.abc import Mapping
from typing import Any

from sayseg.pipeline.outputs.layout import FORMAT, SIGNATURE
from sayseg.pipeline.outputs.records import VideoRecord, to_json
from sayseg.pipeline.outputs.results import Results

# 0.1.0 writes into any folder whose signature is in the first 64 bytes, whatever its format. This keeps it out.
_ABOUT = "sayseg makes this file from the records in its hidden folder."


def results_text(results: Results) -> str:
    head = {"about": _ABOUT, SIGNATURE: FORMAT, "unfinished": [*results.unfinished()]}
    videos = {name: _video_text(results[name]) for name in results.stored}
    return _with_lines(head, "videos", videos, " ") + "\n"


def _video_text(record: VideoRecord) -> str:
    settings = to_json(record)
    queries = {id_: json.dumps(query) for id_, query in settings.pop("queries").items()}
    return _with_lines(settings, "queries", queries, "  ")


def _with_lines(head: Mapping[str, Any], key: str, encoded: Mapping[str, str], indent: str) -> str:
    """Return ``head`` with one more key, which holds the encoded values, each on a new line."""
    lines = ",".join(f"\n{indent}{json.dumps(name)}: {text}" for name, text in encoded.items())
    return json.dumps(head).removesuffix("}") + f', "{key}": {{{lines}}}}}'
