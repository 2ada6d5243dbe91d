"""What a person sees on standard error while a run goes on."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn
from rich.progress import Progress as Bars

from sayseg.pipeline.execution.batch import Progress

_LOG_EVERY = 30  # seconds between progress lines when standard error is a file


class Display:
    """Bars for the batch and the current step on a terminal; a line now and then in a log."""

    def __init__(self) -> None:
        self._console = Console(stderr=True)
        columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
        self._bars = Bars(
            *columns,
            TextColumn("{task.fields[left]}"),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            disable=not self._console.is_terminal,
        )
        self._batch = self._bars.add_task("videos", left="", visible=False)
        self._step = self._bars.add_task("", left="", total=None)
        self._started = self._step_started = self._logged = time.monotonic()
        self._current = ("", "")
        self._videos = (0, "")

    def show(self, progress: Progress) -> None:
        now = time.monotonic()
        if self._current != (progress.video, progress.step):
            self._current, self._step_started = (progress.video, progress.step), now
        if self._videos[0] != progress.videos_done:
            self._videos = progress.videos_done, _left(now - self._started, progress.videos_done, progress.videos)
        title, left = (
            f"{progress.video}: {progress.step}".removeprefix(": "),
            _left(now - self._step_started, progress.done, progress.total),
        )
        several = progress.videos > 1
        self._bars.update(
            self._batch, completed=self._videos[0], total=progress.videos, left=self._videos[1], visible=several
        )
        self._bars.update(self._step, description=title, completed=progress.done, total=progress.total or 1, left=left)
        if self._bars.disable and left and now - self._logged > _LOG_EVERY:
            self._logged = now
            batch = f"; video {progress.videos_done + 1} of {progress.videos} {self._videos[1]}" if several else ""
            logging.getLogger(__name__).info("%s %d/%d %s%s", title, progress.done, progress.total, left, batch)

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._bars:
            yield

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Take the bars down, so that results can be printed without running into them."""
        self._bars.live.stop()
        yield
        if not self._bars.disable:
            self._bars.live.start()


def _left(elapsed: float, done: int, total: int) -> str:
    return f"({timedelta(seconds=round(elapsed * (total - done) / done))} left)" if done else ""
