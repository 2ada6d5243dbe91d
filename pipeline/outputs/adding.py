"""--add: new queries beside those that the output folder already has for a video."""

from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from sayseg.errors import InputError, UsageError
from sayseg.pipeline.answer import Answer
from sayseg.pipeline.outputs.records import QueryRecord, Settings, VideoRecord
from sayseg.pipeline.outputs.results import Results
from sayseg.pipeline.outputs.stored import Stored
from sayseg.pipeline.video.finding import Job
from sayseg.stages.query import Query
from sayseg.stages.video import Video

_NAMED = 3  # queries in a message


def renumbered(job: Job, earlier: VideoRecord, settings: Settings) -> Job:
    """Number the job's queries after the earlier ones. One that was asked in just this way before keeps its id."""
    chosen = {query.id.casefold() for query in job.queries if query.id not in job.numbered}
    taken = chosen | {id_.casefold() for id_ in earlier.queries}
    free = (str(number) for number in count() if str(number) not in taken)
    unclaimed, ids = [id_ for id_ in earlier.queries if id_.casefold() not in chosen], {}
    for own, words in job.numbered.items():
        ids[own] = next((id_ for id_ in unclaimed if _is_repeat(earlier, id_, words, settings)), None) or next(free)
        with suppress(ValueError):
            unclaimed.remove(ids[own])
    queries = [replace(query, id=ids.get(query.id, query.id)) for query in job.queries]
    return replace(job, queries=queries, numbered={ids[own]: words for own, words in job.numbered.items()})


def require_addable(job: Job, earlier: VideoRecord, settings: Settings) -> None:
    ids, targets = {query.id for query in job.queries}, {query.target for query in job.queries} - {None}
    for id_, query in earlier.answered.items():
        if id_ in ids and earlier.settings_of(id_).part != settings.part:
            raise UsageError(f"{job.name} has a query {id_} on other frames: give this one another id, or drop --add")
        if id_ not in ids and query.target in targets:
            raise UsageError(f"{job.name}/{id_} has the same target as an added query: ask both, to vote them together")


def kept_queries(
    root: Path, job: Job, earlier: Stored, settings: Settings, whole: Video | None
) -> tuple[dict[str, QueryRecord], list[Answer]]:
    """Return the earlier queries that the job does not ask again, and the answers of those that have one."""
    record, ids = earlier.record, {query.id for query in job.queries}
    answered = record.answered
    if any(id_ in answered and not _is_repeat(record, id_, words, settings) for id_, words in job.numbered.items()):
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


def replaced(earlier: VideoRecord, job: Job, settings: Settings, add: bool) -> str | None:
    """Say which answered queries the job replaces with something else, if any."""
    asked, lost = {query.id: query for query in job.queries}, dict[str, str]()
    for id_, query in earlier.answered.items():
        before = query.settings or earlier
        if id_ not in asked:
            lost |= {} if add else {id_: ""}
        elif (asked[id_].text, str(asked[id_].recording)) != (query.text, str(query.recording)):
            lost[id_] = ""
        elif before.part != settings.part:
            lost[id_] = ", made on other frames"
        elif differences := before.differences(settings):
            lost[id_] = f", made with other settings ({'; '.join(differences)})"
    if not lost:
        return None
    words = {id_: earlier.queries[id_].text or earlier.queries[id_].heard for id_ in [*lost][:_NAMED]}
    listed = ", ".join(f"{id_} {said!r}" if said else id_ for id_, said in words.items())
    more = f" and {len(lost) - _NAMED} more" * (len(lost) > _NAMED)
    can_add = not add and any(id_ in job.numbered or id_ not in asked for id_ in lost)
    advice = "; --add keeps earlier queries" * can_add
    return f"the earlier {'queries' if len(lost) > 1 else 'query'} {listed}{more}{max(lost.values())}{advice}"


def _is_repeat(earlier: VideoRecord, id_: str, words: str | None, settings: Settings) -> bool:
    before = (query := earlier.queries[id_]).settings or earlier
    if query.words != words:
        return False
    return query.status == "failed" or (before.part == settings.part and not before.differences(settings))


def _answer(results: Results, video: str, id_: str) -> Answer:
    """Steps that were pruned from the cache are left out."""
    query, final = results[video].queries[id_], results.tracks_file(video)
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
