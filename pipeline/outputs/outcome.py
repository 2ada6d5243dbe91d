"""What a run made of one video, and the record and the files that this comes to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sayseg.pipeline.cache import hash_of
from sayseg.pipeline.files import stamp_of
from sayseg.pipeline.outputs.answer import Answer
from sayseg.pipeline.outputs.layout import mask_path, overlay_path, script_path, tracks_path
from sayseg.pipeline.outputs.records import QueryRecord, Settings, Source, VideoRecord
from sayseg.pipeline.video.finding import Job
from sayseg.pipeline.video.trimming import trimmed
from sayseg.stages.video import Video


@dataclass(frozen=True)
class Outcome:
    job: Job
    request: str
    settings: Settings
    answers: Sequence[Answer]
    whole: Video | None
    """None if the video failed as a whole."""


@dataclass(frozen=True)
class VideoResult:
    outcome: Outcome
    queries: dict[str, QueryRecord]
    answers: Sequence[Answer]
    """Those that have masks. With --add, both hold the earlier queries too."""

    @cached_property
    def video(self) -> Video | None:
        """The stretch from the first frame of any answer to the last."""
        if not (whole := self.outcome.whole) or not self.answers:
            return None
        ends = [whole.frames.index(name) for name in {answer.frames[end] for answer in self.answers for end in (0, -1)}]
        return trimmed(whole, range(min(ends), max(ends) + 1))

    @cached_property
    def record(self) -> VideoRecord:
        job, whole = self.outcome.job, self.outcome.whole
        source = Source(
            path=str(job.path.absolute()) if job.path else None,
            stamp=job.stamp,
            digest=whole.digest if whole else None,
            seconds=self.video.origin.seconds if self.video and self.video.origin else None,
        )
        return VideoRecord(**vars(self.outcome.settings), source=source, queries=self.queries)

    @cached_property
    def content(self) -> str:
        """A hash of all that the files show."""
        shown: list[object] = [self.record.written, self.outcome.whole.digest if self.outcome.whole else None]
        for id_, query in self.record.answered.items():
            recording = query.recording and stamp_of(Path(query.recording))
            steps = [[name, step.key, step.masks] for name, step in query.steps.items()]
            shown.append([id_, query.text, query.heard, recording, query.frames, steps])
        return hash_of(shown)

    @cached_property
    def paths(self) -> list[str]:
        name, written = self.outcome.job.name, self.record.written
        if not self.answers:
            return []
        masks = [mask_path(name, a.query.id, frame) for a in self.answers if "masks" in written for frame in a.frames]
        return [*masks, *[overlay_path(name)] * ("overlays" in written), script_path(name, "stills"), tracks_path(name)]
