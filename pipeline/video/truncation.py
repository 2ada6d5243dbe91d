"""Telling that a file is cut short, for the formats in which FFmpeg takes any end for the real one."""

from pathlib import Path
from uuid import UUID

from PIL import ImageSequence

from sayseg.errors import InputError
from sayseg.stages.picture_files import opened

_HEADER = 1 << 16  # bytes
_UNKNOWN_SIZE = 0xFFFF_FFFF  # what an AVI states if it was written to a pipe
_ASF_PROPERTIES = UUID("8cabdca1-a947-11cf-8ee4-00c00c205365").bytes_le
_ASF_SIZE_AT = 40  # bytes into those properties


def is_cut_short(file: Path, format: str) -> bool:
    """``format`` is FFmpeg's name for it."""
    if format == "gif":
        return _has_broken_frame(file)
    return format in ("avi", "asf") and _stated_size(file, format) > file.stat().st_size


def _stated_size(file: Path, format: str) -> int:
    with file.open("rb") as stream:
        header = stream.read(_HEADER)
    if format == "avi":
        size = int.from_bytes(header[4:8], "little")
        return 0 if size == _UNKNOWN_SIZE else size
    properties = header.partition(_ASF_PROPERTIES)[2]
    start = _ASF_SIZE_AT - len(_ASF_PROPERTIES)
    return int.from_bytes(properties[start : start + 8], "little")


def _has_broken_frame(file: Path) -> bool:
    try:
        with opened(file) as image:
            for frame in ImageSequence.Iterator(image):
                frame.load()
    except InputError:
        return True
    return False
