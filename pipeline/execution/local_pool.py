"""Workers on this machine, each in a process of its own."""

import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from threading import Lock, Thread
from typing import Any, cast

from sayseg.errors import SaysegError
from sayseg.pipeline.execution.pool import Died, Seat
from sayseg.pipeline.execution.worker import Done, Worker
from sayseg.stages.allocator import tune_allocator

_SPAWN = multiprocessing.get_context("spawn")  # CUDA does not survive a fork


class Process(Seat):
    def __init__(self, hire: Callable[[], Worker], threads: int) -> None:
        self._hire, self._threads, self._lock, self._cleared = hire, threads, Lock(), False
        self._process: BaseProcess | None = None

    def fill(self) -> None:
        with self._lock:
            if self._cleared:
                raise SaysegError("the run has ended")
            self._pipe, theirs = _SPAWN.Pipe()
            self._process = _SPAWN.Process(target=_serve, args=(theirs, self._threads), daemon=True)
            self._process.start()
            theirs.close()
        self._ask(self._hire)

    def do(self, number: int) -> Done:
        return self._ask(number)

    def clear(self) -> None:
        with self._lock:
            self._cleared = True
            if self._process:
                self._process.kill()
                self._process.join()

    def _ask(self, message: Any) -> Any:
        try:
            self._pipe.send(message)
            reply = self._pipe.recv()
        except (EOFError, OSError) as error:
            raise Died('its process ended. A script must call sayseg.run under if __name__ == "__main__"') from error
        if isinstance(reply, Exception):
            raise reply
        return reply


def _serve(pipe: Connection, threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    os.environ.setdefault("OMP_NUM_THREADS", str(threads))
    tune_allocator()
    Thread(target=_end_with_parent, daemon=True).start()
    try:
        worker = pipe.recv()()
        pipe.send(None)
        while True:
            pipe.send(worker.do(pipe.recv()))
    except EOFError, ConnectionError:
        pass
    except Exception as error:
        error.add_note(traceback.format_exc())
        pipe.send(error)


def _end_with_parent() -> None:
    cast(BaseProcess, multiprocessing.parent_process()).join()
    os._exit(1)
