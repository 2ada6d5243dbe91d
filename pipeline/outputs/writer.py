"""Storing a video's answers in the output folder."""

import json
import logging
import os
import uuid
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from sayseg.pipeline.cache import DiskCache
from sayseg.pipeline.files import checksum_of
from sayseg.pipeline.outputs.adding import kept_queries
from sayseg.pipeline.outputs.answer import Answer
from sayseg.pipeline.outputs.layout import mask_path, overlay_path, tracks_path
from sayseg.pipeline.outputs.outcome import Outcome, VideoResult
from sayseg.pipeline.outputs.overlay import write_overlay
from sayseg.pipeline.outputs.records import query_record
from sayseg.pipeline.outputs.replaced import replaced
from sayseg.pipeline.outputs.report.frame_scores import OpenDatasets
from sayseg.pipeline.outputs.report.scores import needs_scores, rescore
from sayseg.pipeline.outputs.report.stills import write_stills
from sayseg.pipeline.outputs.stored import StoredVideo, stored_of, write_stored
from sayseg.pipeline.outputs.tracks_file import TracksFile
from sayseg.pipeline.outputs.transaction import commit, drafting, is_moving, locked
from sayseg.pipeline.video.finding import Job
from sayseg.stages.mask_files import write_masks
from sayseg.stages.video import Video

log = logging.getLogger(__name__)


class Writer:
    def __init__(self, root: Path, cache: DiskCache, add: bool, read: Collection[str]) -> None:
        """``read`` has the masks in the output folder that the run takes as corrections."""
        self._root, self._cache, self._add, self._read, self._datasets = root, cache, add, read, OpenDatasets()

    def write(self, outcome: Outcome) -> bool:
        """Replace the video's result. Return False if the video failed, and its earlier result stands instead."""
        job, root = outcome.job, self._root
        queries = {a.query.id: query_record(a, job.asked.get(a.query.id)) for a in outcome.answers}
        result = VideoResult(outcome, queries, [answer for answer in outcome.answers if answer.error is None])
        if self._is_stored(result):  # as in a cached rerun, where the lock would take a seventh of the time
            return True
        with locked(root, job.name):
            earlier = stored_of(root, job.name)
            if earlier and not outcome.whole and self._outlives_failure(earlier, outcome):
                log.warning("%s failed, so its earlier result stays", job.name)
                return False
            stored = self._store(self._with_earlier(result, earlier) if earlier and self._add else result, earlier)
            if needs_scores(self._root, stored, self._datasets):
                rescore(root, job.name, self._datasets, None)
        if earlier and (lost := replaced(earlier.record, job, outcome.settings, self._add, result.record)):
            log.warning("%s: replaced %s", job.name, lost)
        return True

    def _is_stored(self, result: VideoResult) -> bool:
        """That nothing was computed is noted for all videos at once, when the run publishes its results."""
        name, request = result.outcome.job.name, result.outcome.request
        if is_moving(self._root, name) or not (stored := stored_of(self._root, name)):
            return False
        stored.record.mark_as_cached()
        if (stored.request, stored.record) != (request, result.record):
            return False
        return self._has_files(stored, result) and not needs_scores(self._root, stored, self._datasets)

    def _has_files(self, stored: StoredVideo, result: VideoResult) -> bool:
        """Whether the files show the result, and none is missing. Masks may have been painted on."""
        sizes = map(os.path.getsize, (f"{self._root}/{path}" for path in result.paths))
        try:
            if stored.content != result.content or not all(sizes):
                return False
        except FileNotFoundError, NotADirectoryError:
            return False
        return not result.paths or checksum_of(self._root / tracks_path(stored.name)) == stored.tracks

    def _outlives_failure(self, earlier: StoredVideo, outcome: Outcome) -> bool:
        """Masks of a video that has changed since would be stale. Any others are worth more than an error."""
        is_same_video = earlier.record.source is None or earlier.record.source.stamp == outcome.job.stamp
        return bool(earlier.record.answered) and (is_same_video or self._add)

    def _with_earlier(self, result: VideoResult, earlier: StoredVideo) -> VideoResult:
        outcome = result.outcome
        kept, kept_answers = kept_queries(self._root, outcome.job, earlier, outcome.settings, outcome.whole)
        queries = earlier.record.queries | kept | result.queries  # in the order in which they were first asked
        answers = {answer.query.id: answer for answer in (*kept_answers, *result.answers)}
        written = sorted({*outcome.settings.written, *(earlier.record.written if kept_answers else ())})
        outcome = replace(outcome, settings=outcome.settings.model_copy(update={"written": written}))
        return VideoResult(outcome, queries, [answers[id_] for id_ in queries if id_ in answers])

    def _store(self, result: VideoResult, earlier: StoredVideo | None) -> StoredVideo:
        root, job = self._root, result.outcome.job
        stored = earlier.model_copy() if earlier else StoredVideo(name=job.name, record=result.record)
        stored.record, stored.request = result.record, result.outcome.request
        stored.given = {**(stored.given if self._add else {}), **job.given}
        if earlier and self._has_files(earlier, result):
            write_stored(root, stored)
            return stored
        with drafting(root, job.name) as draft:
            if result.video:
                self._draft(draft, result.video, result)
            files = {path: checksum_of(draft / path) or "" for path in result.paths}
            stored.content, stored.revision, stored.scores = result.content, uuid.uuid4().hex, None
            stored.tracks = files.get(tracks_path(job.name))
            commit(root, draft, stored, files, self._read, self._seeds(job), earlier)
        return stored

    def _draft(self, draft: Path, video: Video, result: VideoResult) -> None:
        answers, written = result.answers, result.record.written
        aligned = [_aligned(answer, video) for answer in answers]
        final = TracksFile(video.name, video.frames, video.times, {a.query.id: a.track for a in aligned})
        (file := draft / tracks_path(video.name)).parent.mkdir(parents=True)
        file.write_text(json.dumps(final.to_json()) + "\n", encoding="ascii")
        for answer in answers if "masks" in written else ():
            write_masks(draft / "masks" / video.name / answer.query.id, answer.track, answer.frames)
        write_stills(self._root, draft, video, aligned, result.content, self._cache)
        if "overlays" in written:
            write_overlay(draft / overlay_path(video.name), video, aligned)

    def _seeds(self, job: Job) -> list[str]:
        """A mask that corrects its own query belongs to the new result, whatever it was painted on."""
        own = ((mask_path(job.name, q.id, Path(q.mask).stem), Path(q.mask)) for q in job.queries if q.mask)
        return [path for path, mask in own if path in self._read and (self._root / path).resolve() == mask.resolve()]


def _aligned(answer: Answer, video: Video) -> Answer:
    offset, length = video.frames.index(answer.frames[0]), len(video.frames)
    steps = {name: track.shifted(offset, length) for name, track in answer.steps.items()}
    return replace(answer, frames=video.frames, steps=steps)
