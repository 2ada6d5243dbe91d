"""Workers on this machine. Each has a joblib executor of its own, so that one's death stops no other."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from threading import Lock, Thread
from typing import Any

from joblib import cpu_count
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor, process_executor

from sayseg.errors import SaysegError
from sayseg.pipeline.execution.pool import RemoteWorker, WorkerDied
from sayseg.pipeline.execution.worker import JobResult, Worker
from sayseg.stages.allocator import tune_allocator

_worker: Worker
"""In a worker's process, that worker."""


@contextmanager
def local_pool(make_worker: Callable[[int], Worker], count: int) -> Iterator[list[RemoteWorker]]:
    threads = os.environ.get("OMP_NUM_THREADS", str(max(1, cpu_count() // count)))
    lifeline, our_end = Pipe(duplex=False)  # it closes even if this process is killed
    start = partial(ProcessPoolExecutor, 1, initializer=_set_up, initargs=(lifeline,), env={"OMP_NUM_THREADS": threads})
    with lifeline, our_end, ExitStack() as stack:
        yield [stack.enter_context(closing(_Process(start, partial(make_worker, n)))) for n in range(count)]


class _Process:
    def __init__(self, start: Callable[[], Any], make_worker: Callable[[], Worker]) -> None:
        self._start, self._make_worker = start, make_worker
        self._executor, self._is_closed, self._lock = start(), False, Lock()

    def wait_until_ready(self) -> None:
        self._call(_make_worker, self._make_worker)

    def run(self, number: int) -> JobResult:
        return self._call(_run, number)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._executor.shutdown(kill_workers=True)

    def _call(self, function: Callable[[Any], Any], argument: Any) -> Any:
        try:
            with self._lock:
                if self._is_closed:
                    raise SaysegError("the run has ended")
                future = self._executor.submit(function, argument)
            return future.result()
        except BrokenProcessPool as error:
            self._executor = self._start()  # its process starts with the first call
            raise WorkerDied(str(error)) from error


def _set_up(lifeline: Connection) -> None:
    def end_with_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    tune_allocator()
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize  # or joblib takes loaded models for a leak, and restarts
    Thread(target=end_with_parent, daemon=True).start()


def _make_worker(make_worker: Callable[[], Worker]) -> None:
    global _worker
    _worker = make_worker()


def _run(number: int) -> JobResult:
    return _worker.run(number)
