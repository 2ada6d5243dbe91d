"""Workers on a Ray cluster whose nodes see the same folders."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import Any

import ray

from sayseg.errors import SaysegError, UsageError
from sayseg.pipeline.execution.pool import Died, Seat
from sayseg.pipeline.execution.worker import Done, Worker
from sayseg.pipeline.outputs.layout import is_output
from sayseg.stages.allocator import tune_allocator
from sayseg.weights.store import VARIABLE


@contextmanager
def cluster_seats(
    address: str, workers: int | None, uses_gpus: bool, hire: Callable[[], Worker], out: Path
) -> Iterator[list[Seat]]:
    """By default there is a seat for each GPU or, without any, for each node."""
    if not (connected := ray.is_initialized()):
        try:
            ray.init(address, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise UsageError(f"cannot join a Ray cluster at {address}: {error}") from error
    try:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        gpus = int(sum(node.get("GPU", 0) for node in nodes)) if uses_gpus else 0
        if not (nodes := [node for node in nodes if node.get("GPU") or not gpus]):
            raise UsageError(f"the Ray cluster at {address} has no node that takes work")
        count = workers or gpus or len(nodes)
        on_each = -(-count // len(nodes))
        needs = {"num_cpus": _share(min(node["CPU"] for node in nodes), on_each)}
        needs["num_gpus"] = _share(1, -(-count // gpus)) if gpus else 0
        yield [_Actor(needs, hire, out) for _ in range(count)]
    finally:
        if not connected:
            ray.shutdown()


def _share(whole: float, among: int) -> float:
    """Ray takes whole numbers, or fractions of one."""
    return whole // among or int(100 * whole / among) / 100


class _Actor(Seat):
    def __init__(self, needs: dict[str, float], hire: Callable[[], Worker], out: Path) -> None:
        # Nodes of a running cluster do not inherit these. Ray shows a runtime_env to all the cluster's users.
        settings = {name: value for name, value in os.environ.items() if name.startswith((VARIABLE, "HF_"))}
        tokens = {name: value for name, value in settings.items() if name.endswith("TOKEN")}
        public = {name: value for name, value in settings.items() if name not in tokens}
        self._kind = ray.remote(scheduling_strategy="SPREAD", runtime_env={"env_vars": public}, **needs)(_Host)
        self._start, self._cleared = (hire, Path.cwd(), out, tokens), False
        self._actor: Any = None
        self._lock = Lock()  # so that no actor is started once the run has ended

    def fill(self) -> None:
        with self._lock:
            if self._cleared:
                raise SaysegError("the run has ended")
            self._actor = self._kind.remote()
            started = self._actor.start.remote(*self._start)
        _result(started)

    def do(self, number: int) -> Done:
        return _result(self._actor.do.remote(number))

    def clear(self) -> None:
        with self._lock:
            self._cleared = True
            if self._actor:
                ray.kill(self._actor)


class _Host:
    def start(self, hire: Callable[[], Worker], home: Path, out: Path, tokens: dict[str, str]) -> None:
        os.environ.update(tokens)
        tune_allocator()
        with suppress(FileNotFoundError):  # it is needed only by relative paths
            os.chdir(home)
        if not is_output(out):
            raise UsageError(f"a node cannot see {home / out}: the input and --out must be on a shared folder")
        self._worker = hire()

    def do(self, number: int) -> Done:
        return self._worker.do(number)


def _result(promise: Any) -> Any:
    try:
        return ray.get(promise)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
    except (ray.exceptions.RayError, SystemExit) as error:  # the latter if the run leaves the cluster meanwhile
        raise Died(str(error)) from error
