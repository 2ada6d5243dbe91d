"""Scoring a run's every step, and other thresholds for its votes, from the cache alone."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from sayseg.errors import UsageError
from sayseg.eval.scores import Scores
from sayseg.pipeline.evaluation.predictions import from_tracks, predictions_in
from sayseg.pipeline.evaluation.score import Scorer
from sayseg.pipeline.outputs.results import Results
from sayseg.stages.fuse import fuse
from sayseg.stages.track import Track


def every_step(results: Results, scorer: Scorer) -> Iterator[tuple[str, Scores]]:
    for step in _recipe(results):
        yield step, scorer.score(predictions_in(results, step))


def every_threshold(results: Results, step: str | None, scorer: Scorer) -> Iterator[tuple[str, Scores]]:
    """Score a vote at each count for ``thr``, then for ``thr_s``, with the other as it was run."""
    recipe = _recipe(results)
    if "vote" not in (settings := recipe.get(step := step or [*recipe][-1], {})):
        raise UsageError(f"step {step} is not one of the run's votes")
    sizes = {len(ids) for video in results.stored for ids in _targets(results, video)}
    most = {"thr": max(sizes - {1}, default=0), "thr_s": 1 in sizes}
    for name, expressions in most.items():
        for count in range(1, expressions * len(settings["vote"]) + 1):
            vote = partial(_voted, results, settings | {name: count})
            yield f"{name} = {count}", scorer.score(from_tracks(results, vote))


def _recipe(results: Results) -> dict[str, dict[str, Any]]:
    recipes = [results[video].settings_of(id_).recipe for video in results.stored for id_ in results[video].answered]
    if not recipes:
        raise UsageError(f"{results.folder} holds no finished sayseg run, so it has no steps")
    if any(recipe != recipes[0] for recipe in recipes):
        raise UsageError(f"the queries in {results.folder} ran different recipes, so they have no steps in common")
    return recipes[0]


def _targets(results: Results, video: str) -> list[list[str]]:
    groups = defaultdict(list)
    for id_, query in results[video].answered.items():
        groups[(id_,) if query.target is None else query.target].append(id_)
    return [*groups.values()]


def _voted(results: Results, settings: Mapping[str, Any], video: str) -> dict[str, Track]:
    """A target with fewer voters than the count needs them all."""
    steps = [results.tracks(video, step) for step in settings["vote"]]
    tracks: dict[str, Track] = {}
    for ids in _targets(results, video):
        voters, threshold = [step[id_] for step in steps for id_ in ids], settings["thr" if len(ids) > 1 else "thr_s"]
        tracks |= dict.fromkeys(ids, fuse(voters, min(threshold, len(voters)) if type(threshold) is int else threshold))
    return tracks
