"""tracks/<video>.json: a video's final masks, with the names and times of its frames."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from sayseg.errors import InputError
from sayseg.pipeline.files import checksum
from sayseg.pipeline.outputs.layout import require_known_format, tracks_path
from sayseg.pipeline.outputs.records import QueryRecord
from sayseg.stages.track import Track

FORMAT = 2


@dataclass(frozen=True)
class TracksFile:
    video: str
    frames: Sequence[str]
    times: Sequence[float]
    tracks: Mapping[str, Track]

    @classmethod
    def read(cls, root: Path, video: str, expected: str | None) -> Self:
        """``expected`` is the file's checksum, if that is known."""
        file = root / tracks_path(video)
        try:
            document = json.loads(data := file.read_bytes())
            require_known_format(file, document["sayseg_tracks"], FORMAT)
            if expected not in (None, checksum(data)):
                raise InputError(f"{file} was changed after the run wrote it: run the same command again")
            tracks = {id_: Track.from_json(track) for id_, track in document["tracks"].items()}
            return cls(video, document["frames"], document["times"], tracks)
        except (FileNotFoundError, ValueError, LookupError, TypeError) as error:
            raise InputError(f"{file} is missing or damaged: run the same command again") from error

    def to_json(self) -> dict[str, Any]:
        about = {"sayseg_tracks": FORMAT, "video": self.video, "frames": list(self.frames), "times": list(self.times)}
        return about | {"tracks": {id_: track.to_json() for id_, track in self.tracks.items()}}

    def indices_of(self, query: QueryRecord) -> range:
        """The frames that a query was asked on. They are fewer than all only after --add with another part."""
        first, last = query.frames or (self.frames[0], self.frames[-1])
        return range(self.frames.index(first), self.frames.index(last) + 1)
