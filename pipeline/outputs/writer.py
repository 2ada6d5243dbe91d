"""Storing a video's answers in the output folder."""

import json
import logging
import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sayseg.pipeline.answer import Answer
from sayseg.pipeline.cache import Cache, key_of
from sayseg.pipeline.files import stamp_of
from sayseg.pipeline.frame_scores import Truths
from sayseg.pipeline.outputs.adding import kept_queries, replaced
from sayseg.pipeline.outputs.layout import mask_path, overlay_path, script_path, tracks_path
from sayseg.pipeline.outputs.overlay import write_overlay
from sayseg.pipeline.outputs.records import QueryRecord, Settings, Source, VideoRecord, query_record
from sayseg.pipeline.outputs.stored import Stored, checksum_of, stored_of, write_stored
from sayseg.pipeline.outputs.tracks_file import TracksFile
from sayseg.pipeline.outputs.transaction import commit, drafting, locked
from sayseg.pipeline.report.scores import needs_scores, rescore
from sayseg.pipeline.report.stills import write_stills
from sayseg.pipeline.video.finding import Job
from sayseg.pipeline.video.part import trimmed
from sayseg.stages.mask_files import write_masks
from sayseg.stages.video import Video

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    """What a run made of one video."""

    job: Job
    request: str
    settings: Settings
    source: Source
    answers: Sequence[Answer]
    whole: Video | None
    """None if the video failed as a whole."""


class Writer:
    def __init__(self, root: Path, cache: Cache, add: bool, read: Collection[str]) -> None:
        """``read`` has the masks in the output folder that the run takes as corrections."""
        self._root, self._cache, self._add, self._read, self._truths = root, cache, add, read, Truths()

    def write(self, outcome: Outcome) -> bool:
        """Replace the video's result. Return False if the video failed, and its earlier result stands instead."""
        job, root, settings = outcome.job, self._root, outcome.settings
        with locked(root, job.name):
            earlier = stored_of(root, job.name)
            if earlier and not outcome.whole and self._outlives_failure(earlier, outcome):
                log.warning("%s failed, so its earlier result stays", job.name)
                return False
            queries = {a.query.id: query_record(a, job.numbered.get(a.query.id)) for a in outcome.answers}
            outcome = replace(outcome, answers=[answer for answer in outcome.answers if answer.error is None])
            if earlier and self._add:
                outcome, queries = self._with_earlier(outcome, queries, earlier)
            stored = self._store(outcome, queries, earlier)
            if needs_scores(stored, self._truths):
                rescore(root, job.name, self._truths, None)
        if earlier and (lost := replaced(earlier.record, job, settings, self._add)):
            log.warning("%s: replaced %s", job.name, lost)
        return True

    def _outlives_failure(self, earlier: Stored, outcome: Outcome) -> bool:
        """Masks of a video that has changed since would be stale. Any others are worth more than an error."""
        is_same_video = earlier.record.source is None or earlier.record.source.stamp == outcome.source.stamp
        return bool(earlier.record.answered) and (is_same_video or self._add)

    def _with_earlier(
        self, outcome: Outcome, queries: dict[str, QueryRecord], earlier: Stored
    ) -> tuple[Outcome, dict[str, QueryRecord]]:
        kept, kept_answers = kept_queries(self._root, outcome.job, earlier, outcome.settings, outcome.whole)
        queries = earlier.record.queries | kept | queries  # in the order in which they were first asked
        answers = {answer.query.id: answer for answer in (*kept_answers, *outcome.answers)}
        written = sorted({*outcome.settings.written, *(earlier.record.written if kept_answers else ())})
        settings = outcome.settings.model_copy(update={"written": written})
        return replace(outcome, settings=settings, answers=[answers[id_] for id_ in queries if id_ in answers]), queries

    def _store(self, outcome: Outcome, queries: dict[str, QueryRecord], earlier: Stored | None) -> Stored:
        """The outcome's answers are those that have masks. Files are written only if they would differ."""
        root, name, written = self._root, outcome.job.name, outcome.settings.written
        video = outcome.whole and _covered(outcome.whole, outcome.answers)
        source = outcome.source.model_copy(update={"seconds": video and video.origin and video.origin.seconds})
        record = VideoRecord(**vars(outcome.settings), source=source, queries=queries)
        content = key_of([written, source.digest, [_shown(id_, query) for id_, query in record.answered.items()]])
        paths = _paths(name, outcome.answers, written)
        stored = (earlier or Stored(name=name, record=record)).model_copy(
            update={"record": record, "request": outcome.request}
        )
        if earlier and earlier.content == content and self._is_whole(earlier, paths):
            if stored != earlier:
                write_stored(root, stored)
            return stored
        with drafting(root, name) as draft:
            if video:
                self._draft(draft, video, outcome.answers, written, content)
            files = {path: checksum_of(draft / path) or "" for path in paths}
            stored.content, stored.revision, stored.scores = content, uuid.uuid4().hex, None
            stored.tracks = files.get(tracks_path(name))
            commit(root, draft, stored, files, self._read, self._seeds(outcome.job))
        return stored

    def _is_whole(self, stored: Stored, paths: Sequence[str]) -> bool:
        try:
            present = all((self._root / path).stat().st_size for path in paths)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return present and (not paths or checksum_of(self._root / tracks_path(stored.name)) == stored.tracks)

    def _draft(
        self, draft: Path, video: Video, answers: Sequence[Answer], written: Sequence[str], content: str
    ) -> None:
        aligned = [_aligned(answer, video) for answer in answers]
        final = TracksFile(video.name, video.frames, video.times, {a.query.id: a.track for a in aligned})
        (file := draft / tracks_path(video.name)).parent.mkdir(parents=True)
        file.write_text(json.dumps(final.to_json()) + "\n", encoding="ascii")
        for answer in answers if "masks" in written else ():
            write_masks(draft / "masks" / video.name / answer.query.id, answer.track, answer.frames)
        write_stills(self._root, draft, video, aligned, content, self._cache)
        if "overlays" in written:
            write_overlay(draft / overlay_path(video.name), video, aligned)

    def _seeds(self, job: Job) -> list[str]:
        """A mask that corrects its own query belongs to the new result, whatever it was painted on."""
        own = ((mask_path(job.name, q.id, Path(q.mask).stem), Path(q.mask)) for q in job.queries if q.mask)
        return [path for path, mask in own if path in self._read and (self._root / path).resolve() == mask.resolve()]


def _covered(whole: Video, answers: Sequence[Answer]) -> Video | None:
    """Return the stretch of the video from the first frame of any answer to the last."""
    ends = [whole.frames.index(name) for name in {a.frames[end] for a in answers for end in (0, -1)}]
    return trimmed(whole, range(min(ends), max(ends) + 1)) if ends else None


def _aligned(answer: Answer, video: Video) -> Answer:
    offset, length = video.frames.index(answer.frames[0]), len(video.frames)
    steps = {name: track.shifted(offset, length) for name, track in answer.steps.items()}
    return replace(answer, frames=video.frames, steps=steps)


def _shown(id_: str, query: QueryRecord) -> list[object]:
    steps = [[name, step.key, step.masks] for name, step in query.steps.items()]
    return [id_, query.text, query.heard, query.recording and stamp_of(Path(query.recording)), query.frames, steps]


def _paths(video: str, answers: Sequence[Answer], written: Sequence[str]) -> list[str]:
    if not answers:
        return []
    masks = [mask_path(video, a.query.id, frame) for a in answers if "masks" in written for frame in a.frames]
    return [*masks, *[overlay_path(video)] * ("overlays" in written), script_path(video, "stills"), tracks_path(video)]
