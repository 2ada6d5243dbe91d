"""What a run records of each video and each query. results.json holds these models, by the video's name."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from sayseg.pipeline.cache import hash_of
from sayseg.pipeline.outputs.answer import Answer
from sayseg.stages.track import UNLABELLED, Track

Status = Literal["found", "not found", "failed"]


class DatasetLocation(BaseModel, frozen=True):
    """Where a data set is."""

    root: str
    split: str | None


class Settings(BaseModel):
    """How a result was made."""

    version: str
    libraries: dict[str, str]
    recipe: dict[str, dict[str, Any]]
    step_versions: dict[str, str] = Field(default_factory=dict)
    """Format 1 has none."""
    weights: dict[str, dict[str, str | None]]
    """For each step, a revision or a hash by the model's name. A checkpoint that was never fetched has none."""
    stopped_early: bool
    grouping: str
    dataset: DatasetLocation | None
    """Set if the queries were its own."""
    speech_dir: str | None = None
    noise: dict[str, Any] | None
    part: dict[str, Any]
    written: list[str]
    cache: str
    precision: str
    device: str | None

    def differences(self, other: Settings) -> list[str]:
        """Name all that keeps two videos from counting as one run. Machines may differ, and so may what was asked."""
        found = [*unequal(vars(self), vars(other), ("grouping", "speech_dir", "noise", "precision"))]
        if [*self.recipe] != [*other.recipe]:
            return [f"steps {', '.join(self.recipe)} to {', '.join(other.recipe)}", *found]
        return [why for step in self.recipe for why in self.step_differences(other, step)] + found

    def step_differences(self, other: Settings, step: str) -> list[str]:
        before, after = self.recipe.get(step, {}), other.recipe.get(step, {})
        old, new = self.weights.get(step, {}), other.weights.get(step, {})
        known = [model for model in old if old[model] and new.get(model)]
        found = [*unequal(before, after, {**before, **after}), *unequal(old, new, known)]
        old_version, new_version = self.step_versions.get(step), other.step_versions.get(step)
        if not found and old_version and new_version and old_version != new_version:
            return [f"the code of step {step}, from version {old_version} to {new_version}"]
        return found


class StepRecord(BaseModel, extra="allow"):
    """Its other keys are the step's notes."""

    status: Status
    keyframe: str | None
    confidence: float
    examined: int
    cached: bool
    seconds: float
    key: str
    masks: str


class ObjectRecord(BaseModel):
    id: int
    label: str
    keyframe: str


class QueryRecord(BaseModel):
    status: Status
    error: str | None = None
    keyframe: str | None = None
    text: str | None
    recording: str | None
    heard: str | None
    target: str | None
    corrected: dict[str, str]
    asked: str | None = None
    """What a correction's text or recording replaced."""
    frames: list[str] | None = None
    """The names of its first and its last. Format 1 has none, as every query had all the video's."""
    confidence: float | None = None
    agreement: float | None = None
    objects: list[ObjectRecord] = Field(default_factory=list)
    steps: dict[str, StepRecord] = Field(default_factory=dict)
    settings: Settings | None = None
    """Set if an earlier run made it, and --add kept it."""

    @model_validator(mode="after")
    def _list_objects(self) -> Self:
        """Before format 3 no objects were listed, and whatever a query found was one."""
        if "objects" not in self.model_fields_set:
            self.objects = [ObjectRecord(id=1, label=UNLABELLED, keyframe=self.keyframe)] if self.keyframe else []
        return self

    @property
    def words(self) -> str | None:
        """What was typed, or the file that was given instead, before any correction."""
        return self.asked or self.text or self.recording or self.corrected.get("mask")

    @property
    def masks(self) -> str | None:
        """A hash of its final masks."""
        return [*self.steps.values()][-1].masks if self.steps else None


class Source(BaseModel):
    """The video's own file or folder."""

    path: str | None
    stamp: str
    """A hash of the sizes and times of its files."""
    digest: str | None = None
    """A hash of its content, unless it could not be read."""
    seconds: float | None = None
    """The time of the first frame on the file's clock, if it has sound, a start offset or a timecode."""


class VideoRecord(Settings):
    source: Source | None = None
    queries: dict[str, QueryRecord]

    @property
    def answered(self) -> dict[str, QueryRecord]:
        return {id_: query for id_, query in self.queries.items() if query.status != "failed"}

    @property
    def annotated_by(self) -> DatasetLocation | None:
        """The data set that any of its queries came from."""
        return next(filter(None, ((query.settings or self).dataset for query in self.queries.values())), None)

    def mark_as_cached(self) -> None:
        """Make it the record of a rerun that computed nothing."""
        for query in self.queries.values():
            for step in query.steps.values():
                step.cached, step.seconds = True, 0.0

    def settings_of(self, id_: str) -> Settings:
        return self.queries[id_].settings or Settings(**{name: getattr(self, name) for name in Settings.model_fields})


def to_json(model: BaseModel) -> dict[str, Any]:
    """pydantic's own JSON would mangle a file name that is not UTF-8."""
    return model.model_dump(exclude_unset=True)


def query_record(answer: Answer, asked: str | None) -> QueryRecord:
    query = answer.query
    corrected = {name: str(value) for name in ("keyframe", "mask") if (value := getattr(query, name)) is not None}
    if answer.error is None and not isinstance(query.keyframe, str | None):
        corrected["keyframe"] = answer.frames[query.keyframe]
    about: dict[str, Any] = {"text": query.text, "recording": query.recording and str(query.recording)}
    about |= {"heard": answer.heard, "target": query.target, "corrected": corrected}
    if asked and asked != query.words:
        about["asked"] = asked
    if answer.error is not None:
        return QueryRecord(status="failed", error=answer.error, **about)

    def outline(track: Track) -> dict[str, Any]:
        keyframe = None if track.keyframe is None else answer.frames[track.keyframe]
        return {"status": "found" if track.found else "not found", "keyframe": keyframe}

    steps = {
        name: StepRecord(
            **outline(track),
            confidence=track.confidence,
            examined=len(track.masks),
            cached=name not in answer.seconds,
            seconds=answer.seconds.get(name, 0.0),
            key=answer.keys[name],
            masks=hash_of([[index, mask.counts] for index, mask in sorted(track.masks.items())]),
            **track.notes,
        )
        for name, track in answer.steps.items()
    }
    return QueryRecord(
        **outline(answer.track),
        **about,
        frames=[answer.frames[0], answer.frames[-1]],
        confidence=answer.confidence,
        agreement=round(answer.agreement, 3),
        objects=[ObjectRecord(id=o.id, label=o.label, keyframe=answer.frames[o.keyframe]) for o in answer.objects],
        steps=steps,
    )


def unequal(before: Mapping[str, Any], after: Mapping[str, Any], keys: Any) -> Iterator[str]:
    return (f"{key} {before.get(key)!r} to {after.get(key)!r}" for key in keys if before.get(key) != after.get(key))
