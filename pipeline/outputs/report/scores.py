"""The report's scores. They are kept with a stamp of the annotations, so that none outlives the truth it measured."""

from pathlib import Path

from sayseg.pipeline.outputs.layout import script_path
from sayseg.pipeline.outputs.records import DatasetLocation
from sayseg.pipeline.outputs.report.frame_scores import OpenDatasets
from sayseg.pipeline.outputs.report.scripts import read_script, write_script
from sayseg.pipeline.outputs.results import Results
from sayseg.pipeline.outputs.stored import ReportScores, StoredVideo, stored_of, write_stored


def needs_scores(root: Path, stored: StoredVideo, datasets: OpenDatasets) -> bool:
    """Whether the video has annotations that it was not scored against. Scores outlive a data set that is gone."""
    if not (place := stored.truth or stored.record.annotated_by) or not (stamp := datasets.stamp(place, stored.name)):
        return False
    if not stored.scores or (stored.scores.truth, stored.scores.stamp) != (place, stamp):
        return True
    return bool(stored.scores.by_query) and not (root / script_path(stored.name, "scores")).exists()


def rescore(root: Path, video: str, datasets: OpenDatasets, named: DatasetLocation | None) -> bool:
    """Score a video whose lock is held, against a named data set or else as before. Return whether it has scores."""
    stored = stored_of(root, video)
    place = stored and (named or stored.truth or stored.record.annotated_by)
    if not stored or not place or not (stamp := datasets.stamp(place, video)):
        return False
    stills = read_script(root / script_path(video, "stills")) or {"shown": ()}
    found = datasets.score(place, Results(root, {video: stored}, {}), video, True, {*stills["shown"]})
    if named and not found:
        return False
    queries = {
        id_: {
            "score": round(scores.mean, 1),
            "truth": scores.truth,
            "steps": [
                [step, [[index, round(j, 3), round(f, 3)] for index, (j, f) in sorted(frames.items())]]
                for step, frames in scores.steps.items()
            ],
        }
        for id_, scores in found.items()
    }
    if queries:
        write_script(root / script_path(video, "scores"), {"queries": [*queries.items()]})
    stored.truth = named or stored.truth
    stored.scores = ReportScores(truth=place, stamp=stamp, by_query={id_: round(s.mean, 1) for id_, s in found.items()})
    write_stored(root, stored)
    return bool(queries)
