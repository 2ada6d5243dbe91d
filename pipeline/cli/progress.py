"""What a person sees on standard error while a run goes on."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import progress as bars
from rich.console import Console

from sayseg.pipeline.execution.batch import Progress

_LOG_EVERY = 30  # seconds between progress lines when standard error is a file


class Display(bars.Progress):
    """Bars for the batch and the current step on a terminal; a line now and then in a log."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        title = bars.TextColumn("{task.description}", markup=False)
        columns = title, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn()
        super().__init__(*columns, console=console, transient=True, redirect_stdout=False)
        self.disable = not console.is_terminal
        self.speed_estimate_period = math.inf  # videos take minutes, so estimate from the whole run
        self._batch, self._step = self.add_task("videos", visible=False), self.add_task("", total=None)
        self._logged = time.monotonic()

    def show(self, now: Progress) -> None:
        batch, step = self.tasks
        if step.description != (title := f"{now.video}: {now.step}".removeprefix(": ")):
            self.reset(self._step, description=title, completed=now.done)
        self.update(self._batch, completed=now.videos_done, total=now.videos, visible=now.videos > 1)
        self.update(self._step, completed=now.done, total=now.total or 1)
        if self.disable and now.done and time.monotonic() - self._logged > _LOG_EVERY:
            self._logged = time.monotonic()
            videos = f"; video {now.videos_done + 1} of {now.videos}{_left(batch)}" if batch.visible else ""
            logging.getLogger(__name__).info("%s %d/%d%s%s", title, now.done, now.total, _left(step), videos)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Take the bars down, so that results can be printed without running into them."""
        self.stop()
        yield
        self.start()


def _left(task: bars.Task) -> str:
    return f" ({timedelta(seconds=task.time_remaining)} left)" if task.time_remaining else ""
