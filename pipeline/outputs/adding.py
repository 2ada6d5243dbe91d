"""--add: new queries beside those that the output folder already has for a video."""

from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from sayseg.errors import InputError, UsageError
from sayseg.pipeline.outputs.answer import Answer
from sayseg.pipeline.outputs.records import QueryRecord, Settings, VideoRecord
from sayseg.pipeline.outputs.results import Results
from sayseg.pipeline.outputs.stored import StoredVideo
from sayseg.pipeline.video.finding import Job
from sayseg.stages.query import Query
from sayseg.stages.video import Video

_OTHER_ID = "give this one another id, or drop --add"


def renumbered(job: Job, earlier: VideoRecord, settings: Settings) -> Job:
    """Number the job's queries after the earlier ones. One that was asked in just this way before keeps its id."""
    chosen = {query.id.casefold() for query in job.queries if query.id not in job.numbered}
    taken = chosen | {id_.casefold() for id_ in earlier.queries}
    free = (str(number) for number in count() if str(number) not in taken)
    unclaimed, ids = [id_ for id_ in earlier.queries if id_.casefold() not in chosen], {}
    for query in (query for query in job.queries if query.id in job.numbered):
        repeated = next((id_ for id_ in unclaimed if _is_repeat(earlier, id_, query.words, settings)), None)
        ids[query.id] = repeated or next(free)
        if repeated:
            unclaimed.remove(repeated)
    queries = [replace(query, id=ids.get(query.id, query.id)) for query in job.queries]
    return replace(job, queries=queries, numbered={*ids.values()})


def with_earlier_words(job: Job, earlier: VideoRecord, settings: Settings) -> Job:
    """A query that is only an id means the earlier one. Raise ``UsageError`` if an earlier query would be lost."""
    queries = []
    for query in job.queries:
        if (before := earlier.answered.get(query.id)) and query.words is None:
            query = replace(query, text=before.text, recording=before.recording)
        elif before and query.words != before.words:
            raise UsageError(f"{job.name} has a query {query.id} with other words: {_OTHER_ID}")
        if before and not _is_repeat(earlier, query.id, before.words, settings):
            raise UsageError(f"{job.name} has a query {query.id} on other frames or with other settings: {_OTHER_ID}")
        queries.append(query)
    return replace(job, queries=queries)


def require_own_targets(job: Job, earlier: VideoRecord) -> None:
    ids, targets = {query.id for query in job.queries}, {query.target for query in job.queries} - {None}
    for id_, query in earlier.answered.items():
        if id_ not in ids and query.target in targets:
            raise UsageError(f"{job.name}/{id_} has the same target as an added query: ask both, to vote them together")


def kept_queries(
    root: Path, job: Job, earlier: StoredVideo, settings: Settings, whole: Video | None
) -> tuple[dict[str, QueryRecord], list[Answer]]:
    """Return the earlier queries that the job does not ask again, and the answers of those that have one."""
    record, ids = earlier.record, {query.id for query in job.queries}
    for added in (query for query in job.queries if query.id in job.numbered and query.id in record.answered):
        if not _is_repeat(record, added.id, job.asked.get(added.id) or added.words, settings):
            raise InputError("another run added a query meanwhile: run the same command again")
    results, queries, answers = Results(root, {job.name: earlier}, {}), {}, []
    for id_, query in record.queries.items():
        if id_ in ids:
            continue
        queries[id_] = query.model_copy(update={"settings": record.settings_of(id_)})
        if query.status != "failed":
            answers.append(answer := _answer(results, job.name, id_))
            if not (whole and _fits(answer, record, whole)):
                raise InputError("the video has changed since its earlier queries were answered: run without --add")
            queries[id_].frames = [answer.frames[0], answer.frames[-1]]
    return queries, answers


def _is_repeat(earlier: VideoRecord, id_: str, words: str | None, settings: Settings) -> bool:
    before = (query := earlier.queries[id_]).settings or earlier
    if query.words != words:
        return False
    return query.status == "failed" or (before.part == settings.part and not before.differences(settings))


def _answer(results: Results, video: str, id_: str) -> Answer:
    """Steps that were pruned from the cache are left out."""
    try:
        query, final = results[video].queries[id_], results.tracks_file(video)
    except InputError as error:
        raise InputError(
            "the tracks of its earlier queries are lost or changed: ask those again without --add"
        ) from error
    indices, steps = final.indices_of(query), {}
    for step in [*query.steps][:-1]:
        with suppress(InputError):
            steps[step] = results.track(video, id_, step)
    steps[[*query.steps][-1]] = results.track(video, id_)
    steps = {step: track.shifted(-indices.start, len(indices)) for step, track in steps.items()}
    frames = final.frames[indices.start : indices.stop]
    return Answer(video, Query(id_, query.text, query.recording, query.target), frames, steps)


def _fits(answer: Answer, record: VideoRecord, whole: Video) -> bool:
    """Format 1 recorded no hash of the video, so there only its size and its frames' names tell."""
    if record.source and record.source.digest != whole.digest:
        return False
    first = whole.frames.index(answer.frames[0]) if answer.frames[0] in whole.frames else 0
    return answer.track.size == whole.size and [*answer.frames] == [*whole.frames[first:][: len(answer.frames)]]
