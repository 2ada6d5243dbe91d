"""Scoring a run's every step, and other thresholds for its votes, from the cache alone."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from sayseg.errors import UsageError
from sayseg.eval.scores import Scores
from sayseg.pipeline.outputs.results import Results
from sayseg.pipeline.predictions import from_tracks, predictions_in
from sayseg.pipeline.scoring import Scorer
from sayseg.stages.fuse import fuse
from sayseg.stages.track import Track


def every_step(folder: Path, scorer: Scorer) -> Iterator[tuple[str, Scores]]:
    results = scorer.results_in(folder)
    for step in results.steps:
        yield step, scorer.score(predictions_in(results, step))


def every_threshold(folder: Path, step: str | None, scorer: Scorer) -> Iterator[tuple[str, Scores]]:
    """Score a vote at each count for ``thr``, then for ``thr_s``, with the other as it was run."""
    results = scorer.results_in(folder)
    if "vote" not in (settings := results.steps.get(step := step or [*results.steps][-1], {})):
        raise UsageError(f"step {step} is not one of the run's votes")
    sizes = {len(ids) for video in results.videos for ids in _targets(results, video)}
    most = {"thr": max(sizes - {1}, default=0), "thr_s": 1 in sizes}
    for name, fellows in most.items():
        for count in range(1, fellows * len(settings["vote"]) + 1):
            vote = partial(_voted, results, settings | {name: count})
            yield f"{name} = {count}", scorer.score(from_tracks(results, vote))


def _targets(results: Results, video: str) -> list[list[str]]:
    groups = defaultdict(list)
    for id_, query in results.videos[video]["queries"].items():
        if query["status"] != "failed":
            groups[(id_,) if query["target"] is None else query["target"]].append(id_)
    return [*groups.values()]


def _voted(results: Results, settings: Mapping[str, Any], video: str) -> dict[str, Track]:
    """A target with fewer voters than the count needs them all."""
    steps = [results.tracks(video, step) for step in settings["vote"]]
    tracks: dict[str, Track] = {}
    for ids in _targets(results, video) if video in results.videos else ():
        voters, threshold = [step[id_] for step in steps for id_ in ids], settings["thr" if len(ids) > 1 else "thr_s"]
        tracks |= dict.fromkeys(ids, fuse(voters, min(threshold, len(voters)) if type(threshold) is int else threshold))
    return tracks
