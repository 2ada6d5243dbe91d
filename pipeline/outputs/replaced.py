"""Telling the user which earlier results a run replaces with something else."""

from sayseg.pipeline.outputs.records import Settings, VideoRecord
from sayseg.pipeline.video.finding import Job

_NAMED = 3  # queries in a message


def replaced(earlier: VideoRecord, job: Job, settings: Settings, add: bool, now: VideoRecord | None) -> str | None:
    """Return a phrase, or None if nothing is lost. A dry run has no new record."""
    asked, lost = {query.id: query for query in job.queries}, dict[str, str]()
    can_add = not add
    for id_, query in earlier.answered.items():
        before = query.settings or earlier
        if id_ not in asked:
            lost |= {} if add else {id_: ""}
        elif now and now.queries[id_].error:
            lost[id_], can_add = ", with a failure", False
        elif earlier.source and now and now.source and earlier.source.digest != now.source.digest:
            lost[id_], can_add = f", made on another video ({earlier.source.path} as it was then)", False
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
    advice = "; --add keeps earlier queries" * (can_add and any(i in job.numbered or i not in asked for i in lost))
    return f"the earlier {'queries' if len(lost) > 1 else 'query'} {listed}{more}{max(lost.values())}{advice}"
