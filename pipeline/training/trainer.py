"""The loop that trains every network.

Each example goes through on its own, with its own seed, and a step's gradients are summed over the processes. So the
result does not depend on how many processes there are, or on where a run was stopped.
"""

import logging
import math
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from sayseg.errors import SaysegError, UsageError
from sayseg.pipeline.files import replacing
from sayseg.stages.runtime import Runtime

_STATE = "state.pt"
_SAVE_EVERY, _LOG_EVERY = 300, 30  # seconds

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    epochs: int
    batch: int
    """Examples in a step, over all processes."""
    rate: float
    weight_decay: float
    seed: int = 0
    decays: bool = False
    """Whether the rate falls to nothing along a cosine."""
    clip: float = 1.0
    """The longest that the gradient may be."""


class Task(ABC):
    network: nn.Module
    """What is trained."""
    examples: int
    identity: Any
    """JSON for the data and settings. A run resumes only if it is unchanged."""

    @abstractmethod
    def losses(self, example: int) -> dict[str, Tensor]:
        """Return the example's weighted losses by name, or none to skip it. PyTorch's generator has been seeded."""

    @abstractmethod
    def validate(self) -> dict[str, float]: ...

    @abstractmethod
    def save(self, file: Path) -> None: ...


def train(make_task: Callable[[Runtime], Task], plan: Plan, out: Path, work: Path, runtime: Runtime) -> None:
    """Train, going on from the state in ``work`` if there is one, and write the result to ``out``."""
    runtime = runtime.resolve()
    team = Accelerator(cpu=runtime.device == "cpu", log_with="tensorboard", project_dir=work)
    runtime = Runtime(
        str(team.device) if team.num_processes > 1 and runtime.device != "cpu" else runtime.device, runtime.precision
    )
    torch.manual_seed(plan.seed)
    task = make_task(runtime)
    trained = [parameter for parameter in task.network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(trained, plan.rate, weight_decay=plan.weight_decay)
    identity = [task.identity, asdict(plan)]
    first = _resume(work / _STATE, identity, task.network, optimiser)
    if not first and out.exists():
        raise UsageError(f"{out} exists, and {work} has no training of it to go on with: choose another --out")
    team.init_trackers("tensorboard")
    per_epoch = math.ceil(task.examples / plan.batch)
    steps, saved, logged = plan.epochs * per_epoch, time.monotonic(), time.monotonic()
    for step in range(first, steps):
        epoch, start = step // per_epoch, step % per_epoch * plan.batch
        batch = np.random.default_rng([plan.seed, epoch]).permutation(task.examples)[start : start + plan.batch]
        optimiser.param_groups[0]["lr"] = plan.rate * (math.cos(math.pi / 2 * step / steps) ** 2 if plan.decays else 1)
        terms = _accumulate(task, batch[team.process_index :: team.num_processes], [plan.seed, step], runtime)
        _average(trained, len(batch), team)
        if not nn.utils.clip_grad_norm_(trained, plan.clip).isfinite():
            raise SaysegError(f"training diverged at step {step}: lower --rate")
        optimiser.step()
        optimiser.zero_grad()
        if not team.is_main_process:
            continue
        team.log({f"training/{name}": value for name, value in terms.items()}, step)
        if ends_epoch := (step + 1) % per_epoch == 0:
            with torch.no_grad():
                task.network.eval()
                terms = task.validate()
            team.log({f"validation/{name}": value for name, value in terms.items()}, step)
        if ends_epoch or time.monotonic() - logged > _LOG_EVERY:
            figures = ", ".join(f"{name} {value:.4f}" for name, value in terms.items())
            log.info("step %d of %d%s: %s", step + 1, steps, ", validation" * ends_epoch, figures)
            logged = time.monotonic()
        if ends_epoch or time.monotonic() - saved > _SAVE_EVERY:
            state = {"network": task.network.state_dict(), "optimiser": optimiser.state_dict()}
            with replacing(work / _STATE) as draft:
                torch.save(state | {"step": step + 1, "identity": identity}, draft)
            saved = time.monotonic()
    if team.is_main_process:
        with replacing(out) as draft:
            task.save(draft)
    team.end_training()


def _resume(file: Path, identity: Any, network: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    if not file.is_file():
        return 0
    state = torch.load(file, "cpu", weights_only=True)
    if state["identity"] != identity:
        raise UsageError(f"{file} is of a training with other data or settings: choose another --out, or delete it")
    network.load_state_dict(state["network"])
    optimiser.load_state_dict(state["optimiser"])
    log.info("going on from step %d", state["step"])
    return state["step"]


def _accumulate(task: Task, examples: Any, seed: Sequence[int], runtime: Runtime) -> dict[str, float]:
    """Add the examples' gradients to the network's, and return their mean losses."""
    task.network.train()
    sums: dict[str, float] = defaultdict(float)
    for example in map(int, examples):
        torch.manual_seed(int(np.random.SeedSequence([*seed, example]).generate_state(1)[0]))
        with torch.autocast(runtime.device_type, torch.bfloat16, runtime.precision == "bfloat16"):
            losses = task.losses(example)
        if losses:
            torch.stack([*losses.values()]).sum().backward()
        for name, loss in losses.items():
            sums[name] += loss.item() / len(examples)
    return sums


def _average(parameters: Sequence[Tensor], examples: int, team: Accelerator) -> None:
    gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
    mean = team.reduce(torch.cat([gradient.flatten() for gradient in gradients]), "sum") / examples
    for parameter, gradient in zip(parameters, mean.split([p.numel() for p in parameters]), strict=True):
        parameter.grad = gradient.view(parameter.shape)
