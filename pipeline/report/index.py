"""The page itself, with a row for each query."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader

from sayseg.errors import UsageError
from sayseg.pipeline.files import replacing
from sayseg.pipeline.frame_scores import Truths
from sayseg.pipeline.outputs.results import Results, locked, publish
from sayseg.pipeline.report.scripts import PAGE, read_script, script_of, write_script

_TEMPLATES = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)


def report(folder: str | Path, *, truth: str | Path | None = None, split: str | None = None) -> Path:
    """Write a run's report again, scored against ``truth`` or the data set that it ran on. Return the page."""
    results = Results.of_run(folder := Path(folder))
    truths = Truths(None if truth is None else Path(truth), split)
    scored = [_score(results, video, truths) for video in results.videos]
    if truth is not None and not any(scored):
        raise UsageError(f"{truth} has no annotations for the queries in {folder}")
    write_report(folder, scored=False)
    return folder / PAGE


def write_report(folder: Path, scored: bool) -> None:
    """With ``scored``, videos that came from an annotated data set and have no scores yet get them first."""
    truths, results = Truths(None, None), publish(folder)
    for video in results.videos if scored else ():
        if truths.place(results, video) and _stored_scores(results, video) is None:
            _score(results, video, truths)
    with locked(folder), replacing(folder / PAGE) as draft:  # so that the last shard to finish writes last
        results = Results(folder)
        rows = sorted((row for video in results.videos for row in _rows(results, video)), key=_badness)
        page = _TEMPLATES.get_template(PAGE).render(name=folder.resolve().name, rows=rows)
        draft.write_text(page, encoding="ascii", errors="xmlcharrefreplace")


def _rows(results: Results, video: str) -> Iterator[dict[str, Any]]:
    record, scores = results.videos[video], _stored_scores(results, video) or {}
    for id_, query in record["queries"].items():
        yield {
            **{
                key: query.get(key) for key in ("status", "error", "text", "heard", "target", "confidence", "agreement")
            },
            "video": video,
            "id": id_,
            "score": scores[id_]["score"] if id_ in scores else None,
            "stills": script_of(video, "stills"),
            "scores": script_of(video, "scores") if id_ in scores else None,
            "votes": [[name, step["vote"]] for name, step in record["recipe"].items() if "vote" in step],
        }


def _badness(row: dict[str, Any]) -> tuple[int, float]:
    if row["error"]:
        return 0, 0
    return (2, row["confidence"] * row["agreement"]) if row["score"] is None else (1, row["score"])


def _score(results: Results, video: str, truths: Truths) -> bool:
    """Store the video's scores. Return whether it has any."""
    steps, stills = [*results.videos[video]["recipe"]], read_script(results.folder / script_of(video, "stills"))
    queries = {
        id_: {
            "score": round(scores.mean(steps[-1]), 1),
            "truth": scores.truth,
            "steps": [
                [step, [[index, round(j, 3), round(f, 3)] for index, (j, f) in sorted(frames.items())]]
                for step, frames in scores.steps.items()
            ],
        }
        for id_, scores in (truths.score(results, video, steps, {*stills["shown"]}) if stills else {}).items()
    }
    if queries:
        stored = {"of": _masks(results, video), "queries": [*queries.items()]}
        write_script(results.folder / script_of(video, "scores"), stored)
    return bool(queries)


def _stored_scores(results: Results, video: str) -> dict[str, Any] | None:
    stored = read_script(results.folder / script_of(video, "scores"))
    return dict(stored["queries"]) if stored and stored["of"] == _masks(results, video) else None


def _masks(results: Results, video: str) -> list[Any]:
    """What stands for all that was scored."""
    record = results.videos[video]
    keys = [[id_, step["key"]] for id_, query in record["queries"].items() for step in query.get("steps", {}).values()]
    return [record["dataset"], keys]
