"""What the output folder keeps of each video for its own use. results.json and the report are made from this."""

import json
from pathlib import Path, PureWindowsPath
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, TypeAdapter

from sayseg.pipeline.files import read_own_json, write_json
from sayseg.pipeline.outputs.layout import FOLDERS, FORMAT, SIGNATURE, require_known_format, state_path
from sayseg.pipeline.outputs.records import DatasetLocation, VideoRecord, to_json


def _inside(path: str) -> str:
    if path.partition("/")[0] not in FOLDERS or (".." in path and ".." in PureWindowsPath(path).parts):
        raise ValueError(f"{path} is not in the output folder")
    return path


OutputPath = Annotated[str, AfterValidator(_inside)]
Checksums = dict[OutputPath, str]
"""Of the files that sayseg wrote for a video. A file with other content is the user's."""
_CHECKSUMS = TypeAdapter(Checksums)


class Edit(BaseModel):
    """A mask that was left in place because the user changed it, or because a run read it."""

    checksum: str
    is_changed: bool
    """False if it is still as sayseg wrote it, so that it may go once no run reads it."""
    made_for: str | None
    """The hash of its query's masks when it was painted. It is stale once the query has others."""


class ReportScores(BaseModel):
    truth: DatasetLocation
    stamp: str
    """Of the annotations when they were read."""
    by_query: dict[str, float]


class StoredVideo(BaseModel):
    """A video that came from results.json alone has only a name and a record."""

    name: str
    record: VideoRecord
    request: str | None = None
    """A hash of the settings, queries and input files that it was made from."""
    given: dict[str, str] = Field(default_factory=dict)
    """A stamp of each folder of masks that it was made from."""
    content: str | None = None
    """A hash of all that its files show."""
    revision: str | None = None
    """New whenever its files are replaced."""
    tracks: str | None = None
    """The checksum of that file."""
    edits: dict[OutputPath, Edit] = Field(default_factory=dict)
    truth: DatasetLocation | None = None
    """The data set that was named for the report, if any."""
    scores: ReportScores | None = None

    def masks_under(self, path: str) -> str | None:
        """Return the hash of the masks of the query that a mask's file belongs to, if it has a result."""
        query = self.record.queries.get(path.split("/")[-2])
        return query.masks if query else None

    def stale_edits(self) -> list[str]:
        return [path for path, edit in self.edits.items() if self.masks_under(path) not in (None, edit.made_for)]


def read_stored(file: Path) -> StoredVideo | None:
    """Return None if it is missing or damaged."""
    try:
        data = json.loads(file.read_bytes())
        require_known_format(file, data[SIGNATURE])
        return StoredVideo.model_validate(data)
    except FileNotFoundError, ValueError, LookupError, TypeError:
        return None


def stored_of(root: Path, video: str) -> StoredVideo | None:
    return read_stored(state_path(root, "records", video))


def write_stored(root: Path, stored: StoredVideo) -> None:
    write_json(state_path(root, "records", stored.name), {SIGNATURE: FORMAT, **to_json(stored)})


def read_checksums(root: Path, video: str) -> Checksums | None:
    return read_own_json(state_path(root, "checksums", video), _CHECKSUMS.validate_python)
