"""Workers on a Ray cluster whose nodes see the same folders."""

import logging
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import ray

from sayseg.errors import SaysegError, UsageError
from sayseg.pipeline.execution.jobs import Batch
from sayseg.pipeline.execution.pool import RemoteWorker, WorkerDied
from sayseg.pipeline.execution.worker import JobResult, Worker
from sayseg.pipeline.outputs.layout import is_output
from sayseg.stages.allocator import tune_allocator
from sayseg.stages.refer.verify.address import KEY_VARIABLE, TIMEOUT_VARIABLE
from sayseg.weights.store import VARIABLE

_HANDED_ON = VARIABLE, KEY_VARIABLE, TIMEOUT_VARIABLE, "HF_"


@contextmanager
def ray_pool(
    make_worker: Callable[[], Worker], batch: Batch, address: str, out: Path
) -> Iterator[Sequence[RemoteWorker]]:
    """By default there is a worker for each GPU or, without any, for each node."""
    if not (connected := ray.is_initialized()):
        try:
            ray.init(address, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise UsageError(f"cannot join a Ray cluster at {address}: {error}") from error
    actors: list[_Actor] = []
    try:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        gpus = int(sum(node.get("GPU", 0) for node in nodes)) if batch.request.device != "cpu" else 0
        if not (nodes := [node for node in nodes if node.get("GPU") or not gpus]):
            raise UsageError(f"the Ray cluster at {address} has no node that takes work")
        count = batch.request.workers or gpus or len(nodes)
        on_each = math.ceil(count / len(nodes))
        needs = {"num_cpus": _share(min(node["CPU"] for node in nodes), on_each)}
        needs["num_gpus"] = _share(1, math.ceil(count / gpus)) if gpus else 0
        actors += (_Actor(needs, make_worker, out) for _ in range(min(count, len(batch.jobs))))
        yield actors
    finally:
        for actor in actors:
            ray.kill(actor.handle)
        if not connected:
            ray.shutdown()


def _share(whole: float, among: int) -> float:
    """Ray takes whole numbers, or fractions of one."""
    return whole // among or int(100 * whole / among) / 100


class _Actor:
    """Ray restarts an actor that dies, on another node if its own is lost."""

    def __init__(self, needs: dict[str, float], make_worker: Callable[[], Worker], out: Path) -> None:
        # Nodes of a running cluster do not inherit these. Ray shows a runtime_env to all the cluster's users.
        settings = {name: value for name, value in os.environ.items() if name.startswith(_HANDED_ON)}
        tokens = {name: value for name, value in settings.items() if name.endswith(("TOKEN", "KEY"))}
        public = {name: value for name, value in settings.items() if name not in tokens}
        remote = ray.remote(scheduling_strategy="SPREAD", max_restarts=-1, runtime_env={"env_vars": public}, **needs)
        self.handle = remote(_Host).remote()
        self._arguments = make_worker, Path.cwd(), out, tokens

    def wait_until_ready(self) -> None:
        _result(self.handle.start.options(max_task_retries=1), *self._arguments)  # a retry waits for the restart

    def run(self, number: int) -> JobResult:
        if (result := _result(self.handle.run, number)) is None:
            raise WorkerDied("it was restarted while it waited")
        return result


class _Host:
    _worker: Worker | None = None

    def start(self, make_worker: Callable[[], Worker], home: Path, out: Path, tokens: dict[str, str]) -> None:
        os.environ.update(tokens)
        tune_allocator()
        with suppress(FileNotFoundError):  # it is needed only by relative paths
            os.chdir(home)
        if not is_output(out):
            raise UsageError(f"a node cannot see {home / out}: the input and --out must be on a shared folder")
        self._worker = make_worker()

    def run(self, number: int) -> JobResult | None:
        return self._worker.run(number) if self._worker else None


def _result(method: Any, *arguments: Any) -> Any:
    if not ray.is_initialized():  # or the call would start a cluster of its own
        raise SaysegError("the run has ended")
    try:
        return ray.get(method.remote(*arguments))
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
    except (ray.exceptions.RayError, SystemExit) as error:  # the latter if the run leaves the cluster meanwhile
        raise WorkerDied(str(error)) from error
