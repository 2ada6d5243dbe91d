"""Sharing videos among long-lived workers, wherever they run."""

from collections import Counter
from collections.abc import Callable, Generator, Sequence
from queue import SimpleQueue
from threading import Thread
from typing import Protocol

from sayseg.errors import SaysegError
from sayseg.pipeline.execution.worker import JobResult

TRIES = 3


class WorkerDied(Exception):
    """A worker's process is gone."""


class RemoteWorker(Protocol):
    """A worker in another process. Both methods raise ``WorkerDied``."""

    def wait_until_ready(self) -> None:
        """A worker that has died is replaced first."""

    def run(self, number: int) -> JobResult: ...


def run_in_pool(
    pool: Sequence[RemoteWorker], order: Sequence[int], give_up: Callable[[int, str], JobResult]
) -> Generator[JobResult]:
    """Yield the videos as they are finished. One on which ``TRIES`` workers die is given up."""
    waiting: SimpleQueue[int | None] = SimpleQueue()
    events: SimpleQueue[tuple[int, JobResult | Exception]] = SimpleQueue()
    deaths, left = Counter[int](), len(order)

    def feed(worker: RemoteWorker) -> None:
        """A worker takes a video only once it is ready, so one on a lost machine holds nothing up."""
        try:
            _wait_for(worker)
            for number in iter(waiting.get, None):
                try:
                    events.put((number, worker.run(number)))
                except WorkerDied as death:
                    events.put((number, death))
                    _wait_for(worker)
        except Exception as error:  # raised again where the run was called
            events.put((-1, error))

    for number in order:
        waiting.put(number)
    try:
        for worker in pool:
            Thread(target=feed, args=(worker,), daemon=True).start()
        while left:
            number, outcome = events.get()
            if isinstance(outcome, WorkerDied):
                deaths[number] += 1
                if deaths[number] < TRIES:
                    waiting.put(number)
                    continue
                outcome = give_up(number, f"{TRIES} workers died on it: if memory ran out, use fewer --workers")
            if isinstance(outcome, Exception):
                raise outcome
            left -= 1
            yield outcome
    finally:
        for _ in pool:
            waiting.put(None)


def _wait_for(worker: RemoteWorker) -> None:
    for _ in range(TRIES):
        try:
            return worker.wait_until_ready()
        except WorkerDied as death:
            cause = death
    raise SaysegError(f"a worker could not be started: {cause}")
