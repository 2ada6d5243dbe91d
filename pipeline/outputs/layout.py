"""Where everything lies in an output folder, and how to tell one."""

import re
from pathlib import Path

from filelock import BaseFileLock, FileLock

from sayseg.errors import UsageError
from sayseg.pipeline.cache import hash_of

FORMAT = 3
SIGNATURE = "sayseg_results"

RESULTS, PAGE = "results.json", "report.html"
OPTIONAL = "masks", "overlays"
FOLDERS = *OPTIONAL, "tracks", "report"
EDITED = "edited"
STATE = ".sayseg"
LEDGERS = ".written"  # of format 1


def mask_path(video: str, id_: str, frame: str) -> str:
    return f"masks/{video}/{id_}/{frame}.png"


def tracks_path(video: str) -> str:
    return f"tracks/{video}.json"


def overlay_path(video: str) -> str:
    return f"overlays/{video}.mp4"


def script_path(video: str, kind: str) -> str:
    """It is also a URL, whatever the video's name holds."""
    return f"report/{hash_of(video)}.{kind}.js"


def state_path(root: Path, kind: str, video: str, suffix: str = ".json") -> Path:
    """A hash stands for the name, so that even a video whose name is too long for a file has a record."""
    return root / f"{STATE}/{kind}/{hash_of(video)}{suffix}"


def video_lock(root: Path, video: str) -> BaseFileLock:
    """Held while a video's files are replaced."""
    return FileLock(state_path(root, "locks", video, ""))


def folder_lock(root: Path) -> BaseFileLock:
    """Held while the files that all videos share are replaced. It is taken before a video's lock, never after."""
    return FileLock(root / STATE / "lock")


def is_output(folder: Path) -> bool:
    """Whether a run wrote this folder."""
    return (folder / STATE).is_dir() or (folder / LEDGERS).is_dir() or format_of(folder) is not None


def format_of(folder: Path) -> int | None:
    """Read the number at the top of results.json, which may be there even if the rest is damaged."""
    if not (folder / RESULTS).is_file():
        return None
    with (folder / RESULTS).open("rb") as stream:
        found = re.search(rb'"%s"\s*:\s*(\d+)' % SIGNATURE.encode(), stream.read(256))
    return int(found[1]) if found else None


def require_known_format(file: Path, format: object, known: int = FORMAT) -> None:
    if isinstance(format, int) and format > known:
        raise UsageError(f"{file} has format {format}, and this sayseg reads up to {known}: upgrade sayseg")


def require_claimable(root: Path) -> None:
    if root.exists() and not root.is_dir():
        raise UsageError(f"{root} is a file, and --out needs a folder")
    # In this order, because another shard may be starting, and its state folder is the first thing it makes.
    if (taken := [name for name in (*FOLDERS, RESULTS, PAGE) if _holds_something(root / name)]) and not is_output(root):
        raise UsageError(f"{root / taken[0]} was not written by sayseg and could be overwritten: use another --out")


def _holds_something(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists()
