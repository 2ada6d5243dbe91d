"""The page itself, with a row for each query."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader

from sayseg.pipeline.outputs.layout import PAGE, script_path
from sayseg.pipeline.outputs.results import Results
from sayseg.pipeline.outputs.stored import StoredVideo

_TEMPLATES = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
_LISTED = "status", "error", "text", "heard", "target", "confidence", "agreement"


def render_page(results: Results, unscored: Collection[str]) -> str:
    """The videos in ``unscored`` get no score, and neither do those that the last run has outdated."""
    unfinished, mixture, notices = results.unfinished(), results.mixture(), []
    if unfinished:
        first = next(iter(unfinished.values()))
        notices.append(f"The run is not finished: {len(unfinished)} video(s) have no current result. It {first}.")
    if mixture:
        notices.append(f"These are not the results of one run: {mixture}.")
    if unscored:
        notices.append(f"{len(unscored)} video(s) have no current score. 'sayseg report' scores them.")
    outdated = {name for name in unfinished if not results.only_lacks_additions(name)}
    rows = [
        row
        for name, stored in results.stored.items()
        for row in _rows(stored, name in outdated, name not in unscored and name not in outdated)
    ]
    return _TEMPLATES.get_template(PAGE).render(
        name=results.folder.resolve().name,
        notices=notices,
        data={"rows": sorted(rows, key=_badness), "isOneRun": not mixture},
    )


def _rows(stored: StoredVideo, is_outdated: bool, is_scored: bool) -> Iterator[dict[str, Any]]:
    scores = stored.scores.by_query if stored.scores and is_scored else {}
    stills, scored = (script_path(stored.name, kind) for kind in ("stills", "scores"))
    for id_, query in stored.record.queries.items():
        recipe = (query.settings or stored.record).recipe
        yield {
            **{key: getattr(query, key) for key in _LISTED},
            **({"status": "outdated"} if is_outdated else {}),
            "video": stored.name,
            "id": id_,
            "objects": [each.model_dump() for each in query.objects],
            "score": scores.get(id_),
            "content": stored.content,
            "stills": stills,
            "scores": scored if id_ in scores else None,
            "votes": [[name, step["vote"]] for name, step in recipe.items() if "vote" in step],
        }


def _badness(row: dict[str, Any]) -> tuple[int, float]:
    if row["status"] == "outdated":
        return 3, 0
    if row["error"]:
        return 0, 0
    return (2, row["confidence"] * row["agreement"]) if row["score"] is None else (1, row["score"])
