"""The folder where released checkpoints are kept. A file under its final name is whole, and has been checked."""

import logging
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sayseg.errors import SaysegError, UsageError
from sayseg.weights.released import Released

VARIABLE = "SAYSEG_WEIGHTS"

_URL = "https://drive.google.com/uc?id={}"
_TIMEOUT = 60  # seconds without a byte

type Check = Callable[[Path, Released], None]
"""Raises ``UsageError`` unless the file has the checkpoint's architecture."""

log = logging.getLogger(__name__)


def home() -> Path:
    return Path(os.environ.get(VARIABLE) or "~/.cache/sayseg").expanduser()


def place(checkpoint: Released, store: Path | None = None) -> Path:
    return (store or home()) / f"{checkpoint.name}.pth"


def download(checkpoint: Released, check: Check, store: Path | None = None) -> Path:
    """Return the checkpoint's file, fetching it if it is missing. An interrupted download goes on where it stopped."""
    if (file := place(checkpoint, store)).is_file():
        return file
    import gdown

    with _locked_draft(file) as draft:
        if not file.is_file():  # another process may have held the lock
            log.info("downloading %s into %s", checkpoint.name, file.parent)
            try:
                url = _URL.format(checkpoint.drive_id)
                gdown.download(url, str(draft), use_cookies=False, resume=True, timeout=_TIMEOUT)
                check(draft, checkpoint)
            except (OSError, UsageError, gdown.exceptions.DownloadError) as error:
                raise SaysegError(
                    f"cannot download {checkpoint.name}: {' '.join(str(error).split())}\nTry again, or save "
                    f"{checkpoint.page} with a browser and run: sayseg weights add {checkpoint.name} FILE"
                ) from error
            draft.replace(file)
    return file


def adopt(checkpoint: Released, source: Path, check: Check, store: Path | None = None) -> Path:
    """Keep a copy of a file under the checkpoint's name."""
    check(source, checkpoint)
    with _locked_draft(file := place(checkpoint, store)) as draft:
        shutil.copyfile(source, draft)
        return draft.replace(file)


@contextmanager
def _locked_draft(file: Path) -> Iterator[Path]:
    from filelock import FileLock

    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(".draft")
    with FileLock(file.with_name(f".{file.stem}.lock")):
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)
