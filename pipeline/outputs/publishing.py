"""The files that all videos share: the list of what is due, results.json and the report's page."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from sayseg import __version__
from sayseg.errors import UsageError
from sayseg.pipeline.cache import hash_of
from sayseg.pipeline.files import atomic_file, checksum, checksum_of, read_own_json, write_json
from sayseg.pipeline.outputs import layout
from sayseg.pipeline.outputs.due import RunPlan, read_due, write_due
from sayseg.pipeline.outputs.earlier_formats import remove_notes
from sayseg.pipeline.outputs.records import DatasetLocation
from sayseg.pipeline.outputs.report.frame_scores import OpenDatasets
from sayseg.pipeline.outputs.report.page import render_page
from sayseg.pipeline.outputs.report.scores import needs_scores, rescore
from sayseg.pipeline.outputs.results import Results
from sayseg.pipeline.outputs.results_file import results_text
from sayseg.pipeline.outputs.stored import stored_of, write_stored
from sayseg.pipeline.outputs.transaction import locked, set_aside

_PUBLISHED = f"{layout.STATE}/published.json"
_CACHED = f"{layout.STATE}/cached.json"  # the revision of each video that its last run took wholly from the cache


@dataclass
class RunSummary:
    """The videos that a run is done with."""

    errors: dict[str, str | None] = field(default_factory=dict)
    """For each, None, or why its earlier result had to stay."""
    cached: set[str] = field(default_factory=set)


def report(folder: str | Path, *, truth: str | Path | None = None, split: str | None = None) -> Path:
    """Write results.json and the report again, scored against ``truth`` or the run's data set. Return the page."""
    results, datasets = Results.of_run(folder := Path(folder)), OpenDatasets()
    named = None if truth is None else datasets.named(Path(truth), split)
    with layout.folder_lock(folder):
        _adopt(results)
    scored = _rescore(folder, [*results.stored], datasets, named)
    _publish(results, datasets)
    if named and not scored:
        raise UsageError(f"{truth} has no annotations for the queries in {folder}")
    return folder / layout.PAGE


@contextmanager
def running(folder: Path, plan: RunPlan) -> Iterator[RunSummary]:
    """Note what the run is to make, and publish what it made however it ends."""
    layout.require_claimable(folder)
    layout.require_known_format(folder / layout.RESULTS, layout.format_of(folder))
    datasets, summary = OpenDatasets(), RunSummary()
    with layout.folder_lock(folder):
        _adopt(results := Results.open(folder))
        before, results.due = results.due, plan.begun(results.due, results.stored)
        write_due(folder, results.due)
        # A run that is killed outright publishes nothing more, so what it is about to outdate is marked now.
        if results.unfinished() or any(needs_scores(folder, stored, datasets) for stored in results.stored.values()):
            _write_shared(results, datasets)
    is_wrong = False
    try:
        yield summary
    except UsageError:
        is_wrong = not summary.errors
        raise
    finally:
        with layout.folder_lock(folder):
            due = read_due(folder) or {}
            write_due(folder, plan.withdrawn(due, before) if is_wrong else plan.ended(due, summary.errors))
            _note_cached(results := results.refreshed(), summary)
        unscored = _publish(results, datasets)
    if unscored and _rescore(folder, unscored, datasets, None):
        _publish(results, datasets)


def _adopt(results: Results) -> None:
    """Give a record of its own to each video that only results.json knew. This is the migration from format 1."""
    folder = results.folder
    for name, stored in results.stored.items():
        if stored.revision is None:
            with locked(folder, name):
                if not stored_of(folder, name):
                    write_stored(folder, stored)
    if read_due(folder) is None:
        write_due(folder, results.due)
    remove_notes(folder)


def _note_cached(results: Results, summary: RunSummary) -> None:
    earlier = read_own_json(results.folder / _CACHED) or {}
    others = {name: each for name, each in earlier.items() if name not in summary.errors}
    ours = {name: results.stored[name].revision for name in summary.cached if name in results.stored}
    write_json(results.folder / _CACHED, others | ours)


def _rescore(folder: Path, videos: list[str], datasets: OpenDatasets, named: DatasetLocation | None) -> bool:
    """Return whether any video has scores now."""
    scored = False
    for video in videos:
        with locked(folder, video):
            scored |= rescore(folder, video, datasets, named)
    return scored


def _publish(results: Results, datasets: OpenDatasets) -> list[str]:
    """Return the videos whose scores were left out because their annotations have changed."""
    with layout.folder_lock(results.folder):  # so that the last shard to finish reads and writes last
        return _write_shared(results.refreshed(), datasets)


def _write_shared(results: Results, datasets: OpenDatasets) -> list[str]:
    folder = results.folder
    unscored = [name for name, stored in results.stored.items() if needs_scores(folder, stored, datasets)]
    cached = read_own_json(folder / _CACHED) or {}
    present = {name: checksum_of(folder / name) for name in (layout.RESULTS, layout.PAGE)}
    published = read_own_json(folder / _PUBLISHED) or {"made_from": None, "earlier": [], "checksums": {}}
    due = [[name, why, results.only_lacks_additions(name)] for name, why in results.unfinished().items()]
    made_from = hash_of([__version__, folder.resolve().name, results.stamp, due, unscored, cached])
    if (published["made_from"], published["checksums"]) == (made_from, present):
        return unscored
    for name, revision in cached.items():
        if name in results.stored and results.stored[name].revision == revision:
            results[name].mark_as_cached()
    files = {
        layout.RESULTS: results_text(results).encode("ascii"),
        layout.PAGE: render_page(results, {*unscored}).encode("ascii", "xmlcharrefreplace"),
    }
    ours = {*published["earlier"], *published["checksums"].values()}
    for name in files:
        if present[name] and present[name] not in ours:
            set_aside(folder, name)
    # The earlier files are listed too, as the run may be killed before either is replaced.
    earlier, checksums = [*ours & {*present.values()}], {name: checksum(data) for name, data in files.items()}
    write_json(folder / _PUBLISHED, {"made_from": made_from, "earlier": earlier, "checksums": checksums})
    for name, data in files.items():
        with atomic_file(folder / name) as draft:
            draft.write_bytes(data)
    return unscored
