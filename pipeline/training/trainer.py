"""The loop that trains every network.

Each pass of a few examples has its own seed, and a step's gradients are summed over the processes. So the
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
from typing import Any, TypeVar

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from sayseg.errors import SaysegError, UsageError
from sayseg.pipeline.files import replacing
from sayseg.stages.runtime import Runtime

T = TypeVar("T")

_SPARE_EVERY, _MOST_SPARED = 20, 20  # videos
_MOST_VALIDATIONS = 20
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
    per_pass: int = 1
    """Examples that go through the network together."""
    drops: Sequence[int] = ()
    """After each of these numbers of epochs, the rate is divided by 10."""
    warm_up: float = 0.0
    """The share of the steps over which the rate rises from its floor."""
    power: float = 0.0
    floor: float = 0.0
    """After that it falls to the floor as this power of the share that is left."""
    averaged: float = 0.0
    """If set, the result is a moving average of the weights, over about this share of the steps."""

    def rate_at(self, epoch: int, progress: float, scale: float) -> float:
        left = (1 - progress) / (1 - self.warm_up)
        share = progress / self.warm_up if progress < self.warm_up else left**self.power
        share *= math.cos(math.pi / 2 * progress) ** 2 if self.decays else 1
        return self.floor + (self.rate - self.floor) * scale * share / 10 ** sum(epoch >= at for at in self.drops)


@dataclass(frozen=True)
class Group:
    parameters: Sequence[Tensor]
    scale: float = 1.0
    """Of the learning rate. 0 freezes them."""
    decays: bool = True
    until: float = 1.0
    """The share of the training after which they are frozen."""


class Task(ABC):
    network: nn.Module
    """What is trained."""
    examples: int
    identity: Any
    """JSON for the data and settings. A run resumes only if it is unchanged."""

    def groups(self) -> list[Group]:
        return [Group([*self.network.parameters()])]

    @abstractmethod
    def losses(self, examples: Sequence[int], progress: float) -> dict[str, Tensor]:
        """Return the examples' summed, weighted losses by name, or none to skip them.

        ``progress`` runs from 0 to 1 over the training. PyTorch's generator has been seeded.
        """

    @abstractmethod
    def validate(self) -> dict[str, float]: ...

    @abstractmethod
    def save(self, file: Path) -> None: ...


def held_out[T](videos: Sequence[T]) -> tuple[list[T], list[T]]:
    """Return those to train on and those to validate on. With too few to spare any, they are the same."""
    spared = range(_SPARE_EVERY - 1, len(videos), _SPARE_EVERY)[:_MOST_SPARED]
    if not spared:
        log.warning("with fewer than %d videos, validation is on the training videos", _SPARE_EVERY)
    return [v for n, v in enumerate(videos) if n not in spared], [videos[n] for n in spared] or [*videos]


def train(make_task: Callable[[Runtime], Task], plan: Plan, out: Path, work: Path, runtime: Runtime) -> None:
    """Train, going on from the state in ``work`` if there is one, and write the result to ``out``."""
    runtime = runtime.resolve()
    team = Accelerator(cpu=runtime.device == "cpu", log_with="tensorboard", project_dir=work)
    runtime = Runtime(
        str(team.device) if team.num_processes > 1 and runtime.device != "cpu" else runtime.device, runtime.precision
    )
    torch.manual_seed(plan.seed)
    task = make_task(runtime)
    optimiser = _optimiser(task.groups(), plan)
    trained = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    means = [parameter.detach().clone() for parameter in trained if plan.averaged]
    identity = [task.identity, asdict(plan)]
    first = _resume(work / _STATE, identity, task.network, optimiser, means)
    if not first and out.exists():
        raise UsageError(f"{out} exists, and {work} has no training of it to go on with: choose another --out")
    team.init_trackers("tensorboard")
    per_epoch = math.ceil(task.examples / plan.batch)
    steps, saved, logged = plan.epochs * per_epoch, time.monotonic(), time.monotonic()
    for step in range(first, steps):
        epoch, start = step // per_epoch, step % per_epoch * plan.batch
        batch = np.random.default_rng([plan.seed, epoch]).permutation(task.examples)[start : start + plan.batch]
        for group in optimiser.param_groups:
            group["lr"] = plan.rate_at(epoch, step / steps, group["scale"]) * (step / steps < group["until"])
        passes = [batch[at : at + plan.per_pass].tolist() for at in range(0, len(batch), plan.per_pass)]
        own = passes[team.process_index :: team.num_processes]
        terms = _accumulate(task, own, [plan.seed, step], step / steps, runtime)
        _average(trained, len(batch), team)
        if not nn.utils.clip_grad_norm_(trained, plan.clip).isfinite():
            raise SaysegError(f"training diverged at step {step}: lower --rate")
        optimiser.step()
        optimiser.zero_grad()
        for mean, parameter in zip(means, trained, strict=False):
            mean.lerp_(parameter.detach(), min(1, max(1 / (plan.averaged * steps), 9 / (10 + step))))
        if not team.is_main_process:
            continue
        team.log({f"training/{name}": value for name, value in terms.items()}, step)
        if validates := (step + 1) % (per_epoch * math.ceil(plan.epochs / _MOST_VALIDATIONS)) == 0 or step + 1 == steps:
            with torch.no_grad():
                task.network.eval()
                terms = task.validate()
            team.log({f"validation/{name}": value for name, value in terms.items()}, step)
        if validates or time.monotonic() - logged > _LOG_EVERY:
            figures = ", ".join(f"{name} {value:.4f}" for name, value in terms.items())
            log.info("step %d of %d%s: %s", step + 1, steps, ", validation" * validates, figures)
            logged = time.monotonic()
        if validates or time.monotonic() - saved > _SAVE_EVERY:
            state = {"network": task.network.state_dict(), "optimiser": optimiser.state_dict()}
            with replacing(work / _STATE) as draft:
                torch.save(state | {"means": means, "step": step + 1, "identity": identity}, draft)
            saved = time.monotonic()
    if team.is_main_process:
        for mean, parameter in zip(means, trained, strict=False):
            parameter.detach().copy_(mean)
        with replacing(out) as draft:
            task.save(draft)
    team.end_training()


def _optimiser(groups: Sequence[Group], plan: Plan) -> Optimizer:
    alike = defaultdict(list)
    for group in groups:
        for parameter in group.parameters:
            if parameter.requires_grad_(parameter.requires_grad and group.scale > 0).requires_grad:
                alike[group.scale, group.decays * plan.weight_decay, group.until].append(parameter)
    names = "scale", "weight_decay", "until"
    return AdamW([{"params": each, **dict(zip(names, key, strict=True))} for key, each in alike.items()], fused=True)


def _resume(file: Path, identity: Any, network: nn.Module, optimiser: Optimizer, means: Sequence[Tensor]) -> int:
    if not file.is_file():
        return 0
    state = torch.load(file, "cpu", weights_only=True)
    if state["identity"] != identity:
        raise UsageError(f"{file} is of a training with other data or settings: choose another --out, or delete it")
    network.load_state_dict(state["network"])
    optimiser.load_state_dict(state["optimiser"])
    for mean, stored in zip(means, state["means"], strict=True):
        mean.copy_(stored)
    log.info("going on from step %d", state["step"])
    return state["step"]


def _accumulate(
    task: Task, passes: Sequence[Sequence[int]], seed: Sequence[int], progress: float, runtime: Runtime
) -> dict[str, float]:
    """Add the examples' gradients to the network's, and return their mean losses."""
    task.network.train()
    sums: dict[str, float] = defaultdict(float)
    for examples in passes:
        torch.manual_seed(int(np.random.SeedSequence([*seed, *examples]).generate_state(1)[0]))
        with torch.autocast(runtime.device_type, torch.bfloat16, runtime.precision == "bfloat16"):
            losses = task.losses(examples, progress)
        if losses:
            torch.stack([*losses.values()]).sum().backward()
        for name, loss in losses.items():
            sums[name] += loss.item() / sum(map(len, passes))
    return sums


def _average(parameters: Sequence[Tensor], examples: int, team: Accelerator) -> None:
    gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
    if team.num_processes > 1:
        total = team.reduce(torch.cat([gradient.flatten() for gradient in gradients]), "sum")
        for gradient, part in zip(gradients, total.split([p.numel() for p in parameters]), strict=True):
            gradient.copy_(part.view(gradient.shape))
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter.grad = gradient.div_(examples)
