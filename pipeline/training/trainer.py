"""The loop that trains every network.

Each micro-batch has its own seed, and a step's gradient is the mean over its whole batch. So the result does not
depend on how many processes or data loading workers there are, or on where a run was stopped.
"""

import logging
import math
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import batched
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader, Dataset

from sayseg.errors import SaysegError, UsageError
from sayseg.pipeline.files import atomic_file
from sayseg.stages.runtime import Runtime

_HOLD_OUT_EVERY, _MOST_HELD_OUT = 20, 20  # videos
_MOST_VALIDATIONS = 20
_SAVE_EVERY, _LOG_EVERY = 300, 30  # seconds

type _Metrics = dict[str, float]
type _Batch = tuple[int, list[tuple[int, list[Any]]]]
"""The size of a step's whole batch, and this process's micro-batches, each with a seed for dropout."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Schedule:
    """Of the learning rate."""

    rate: float
    cosine: bool = False  # whether it falls to nothing along a cosine
    milestones: Sequence[int] = ()  # after each of these numbers of epochs, it is divided by 10
    warm_up: float = 0.0  # the share of the steps over which it rises from the floor
    power: float = 0.0  # after that it falls to the floor, as this power of the share that is left
    floor: float = 0.0

    def rate_at(self, epoch: int, progress: float, scale: float) -> float:
        left = (1 - progress) / (1 - self.warm_up)
        share = progress / self.warm_up if progress < self.warm_up else left**self.power
        share *= math.cos(math.pi / 2 * progress) ** 2 if self.cosine else 1
        return self.floor + (self.rate - self.floor) * scale * share / 10 ** sum(epoch >= n for n in self.milestones)


@dataclass(frozen=True)
class TrainingConfig:
    schedule: Schedule
    epochs: int
    batch_size: int  # examples in a step, over all processes
    micro_batch_size: int = 1  # examples that go through the network together
    seed: int = 0


@dataclass(frozen=True)
class ParameterGroup:
    rate_scale: float = 1.0  # 0 freezes the parameters
    weight_decay: float = 5e-4
    frozen_from: float = 1.0  # a share of the training


class Task[Example](nn.Module, ABC):
    network: nn.Module
    """What is trained."""
    examples: int
    load: Callable[[int, str], Example | None]
    """Loads and augments an example, by number, onto a device. None skips it. It is pickled for the workers."""
    identity: Any
    """JSON for the data and settings. A run resumes only if it is unchanged."""
    max_gradient_norm = 1.0
    ema_span = 0.0
    """If set, the result is an exponential moving average of the weights, over about this share of the steps."""

    def group_of(self, name: str, parameter: Tensor) -> ParameterGroup:
        return ParameterGroup()

    def forward(self, examples: Sequence[Example], progress: float) -> Any:
        """With no examples, return a loss of zero that has a gradient, for ``_accumulate`` to synchronise on."""
        if examples:
            return self.losses(examples, progress)
        return 0 * next(parameter for parameter in self.parameters() if parameter.requires_grad).sum()

    @abstractmethod
    def losses(self, examples: Sequence[Example], progress: float) -> dict[str, Tensor]:
        """Return the examples' summed, weighted losses by name, or none to skip them. ``progress`` is from 0 to 1."""

    @abstractmethod
    def validate(self) -> dict[str, list[float]]: ...

    @abstractmethod
    def save(self, file: Path) -> None: ...


@dataclass(frozen=True)
class _Steps(Dataset[Any]):
    """For each step: the size of its whole batch, and this process's micro-batches, each with a seed for dropout."""

    load: Callable[[int, str], Any]
    device: str
    examples: int
    config: TrainingConfig
    share: slice

    def __getitem__(self, step: int) -> Any:
        config, micro_batches = self.config, []
        epoch, place = divmod(step, math.ceil(self.examples / config.batch_size))
        order = np.random.default_rng([config.seed, epoch]).permutation(self.examples)
        batch = order[place * config.batch_size :][: config.batch_size].tolist()
        for numbers in [*batched(batch, config.micro_batch_size, strict=False)][self.share]:
            data_seed, dropout_seed = np.random.SeedSequence([config.seed, step, *numbers]).generate_state(2).tolist()
            torch.manual_seed(data_seed)
            try:
                if examples := [example for number in numbers if (example := self.load(number, self.device))]:
                    micro_batches.append((dropout_seed, examples))
            except SaysegError as error:  # raised in a worker, its message would be wrapped in a traceback
                return error
        return len(batch), micro_batches


def held_out[T](videos: Sequence[T]) -> tuple[list[T], list[T]]:
    """Return those to train on and those to validate on. With too few to hold any out, they are the same."""
    held = range(_HOLD_OUT_EVERY - 1, len(videos), _HOLD_OUT_EVERY)[:_MOST_HELD_OUT]
    if not held:
        log.warning("with fewer than %d videos, validation is on the training videos", _HOLD_OUT_EVERY)
    return [v for n, v in enumerate(videos) if n not in held], [videos[n] for n in held] or [*videos]


def work_folder(out: Path) -> Path:
    return out.with_name(f"{out.name}.training")


def train(
    make_task: Callable[[Runtime], Task[Any]], config: TrainingConfig, out: Path, runtime: Runtime, workers: int = 0
) -> None:
    """Train, going on from the state in the work folder if there is one, and write the result to ``out``."""
    runtime, work = runtime.resolve(), work_folder(out)
    accelerator = Accelerator(
        cpu=runtime.device == "cpu",
        mixed_precision="no",
        log_with="tensorboard",
        project_dir=work,
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],  # steps use different ones
    )
    if accelerator.num_processes > 1 and runtime.device != "cpu":
        runtime = Runtime(str(accelerator.device), runtime.precision)
    torch.manual_seed(config.seed)
    task = make_task(runtime)
    per_epoch = math.ceil(task.examples / config.batch_size)
    steps, validate_every = config.epochs * per_epoch, per_epoch * math.ceil(config.epochs / _MOST_VALIDATIONS)
    optimiser = _optimiser(task)
    average = _moving_average(task.network, task.ema_span * steps) if task.ema_span else None
    stateful: dict[str, Any] = {"network": task.network, "optimiser": optimiser}
    if average:
        stateful["average"] = average
    identity = [task.identity, asdict(config)]
    first = _resume(work / "state.pt", identity, stateful)
    if not first and out.exists():
        raise UsageError(f"{out} exists, and {work} has no training of it to go on with: choose another --out")
    model = accelerator.prepare_model(task, device_placement=False)
    accelerator.init_trackers("tensorboard")
    share = slice(accelerator.process_index, None, accelerator.num_processes)
    data = _Steps(task.load, "cpu" if workers else runtime.device, task.examples, config, share)
    saved = logged = time.monotonic()
    for step, batch in enumerate(DataLoader(data, None, sampler=range(first, steps), num_workers=workers), first):
        if isinstance(batch, SaysegError):
            raise batch
        progress = step / steps
        for group in optimiser.param_groups:
            rate = config.schedule.rate_at(step // per_epoch, progress, group["rate_scale"])
            group["lr"] = rate if progress < group["frozen_from"] else 0.0
        metrics = _accumulate(model, batch, progress, accelerator, runtime)
        if not nn.utils.clip_grad_norm_(task.parameters(), task.max_gradient_norm).isfinite():
            raise SaysegError(f"training diverged at step {step}: lower --rate")
        optimiser.step()
        optimiser.zero_grad()
        if not accelerator.is_main_process:
            continue
        if average:
            average.update_parameters(task.network)
        accelerator.log({f"training/{name}": value for name, value in metrics.items()}, step)
        if validates := (step + 1) % validate_every == 0 or step + 1 == steps:
            with torch.no_grad():
                metrics = {name: fmean(scores or [math.nan]) for name, scores in task.eval().validate().items()}
            accelerator.log({f"validation/{name}": value for name, value in metrics.items()}, step)
        if validates or time.monotonic() - logged > _LOG_EVERY:
            figures = ", ".join(f"{name} {value:.4f}" for name, value in metrics.items())
            log.info("step %d of %d%s: %s", step + 1, steps, ", validation" * validates, figures)
            logged = time.monotonic()
        if validates or time.monotonic() - saved > _SAVE_EVERY:
            state = {name: part.state_dict() for name, part in stateful.items()}
            with atomic_file(work / "state.pt") as draft:
                torch.save(state | {"step": step + 1, "identity": identity}, draft)
            saved = time.monotonic()
    if accelerator.is_main_process:
        if average:
            task.network.load_state_dict(average.module.state_dict())
        with atomic_file(out) as draft:
            task.save(draft)
    accelerator.end_training()


def _optimiser(task: Task[Any]) -> torch.optim.Optimizer:
    groups = defaultdict(list)
    for name, parameter in task.network.named_parameters():
        group = task.group_of(name, parameter)
        if parameter.requires_grad_(parameter.requires_grad and group.rate_scale > 0).requires_grad:
            groups[group].append(parameter)
    return torch.optim.AdamW([{"params": members, **asdict(group)} for group, members in groups.items()], fused=True)


def _moving_average(network: nn.Module, span: float) -> AveragedModel:
    def update(averages: Any, weights: Any, count: Tensor | int) -> None:
        newest = max(1 / span, 9 / (10 + int(count)))  # more at first, to forget the initial weights
        get_ema_multi_avg_fn(decay=max(0, 1 - newest))(averages, weights, count)

    return AveragedModel(network, multi_avg_fn=update)


def _resume(file: Path, identity: Any, stateful: Mapping[str, Any]) -> int:
    if not file.is_file():
        return 0
    state = torch.load(file, "cpu", weights_only=True)
    if state["identity"] != identity:
        raise UsageError(
            f"{file} is of a training with other data or settings, or by another version of sayseg: choose another "
            "--out, or delete it"
        )
    for name, part in stateful.items():
        part.load_state_dict(state[name])
    log.info("going on from step %d", state["step"])
    return state["step"]


def _accumulate(model: Any, batch: _Batch, progress: float, accelerator: Accelerator, runtime: Runtime) -> _Metrics:
    """Give the parameters the whole batch's mean gradient, and return this process's mean losses."""
    model.train()
    batch_size, micro_batches = batch
    means: _Metrics = defaultdict(float)
    with accelerator.no_sync(model):
        for seed, examples in micro_batches:
            torch.manual_seed(seed)
            with torch.autocast(runtime.device_type, torch.bfloat16, runtime.precision == "bfloat16"):
                losses = model(examples, progress)
            if losses:  # scaled up, as the synchronisation divides by the number of processes
                (sum(losses.values()) * accelerator.num_processes / batch_size).backward()
            for name, loss in losses.items():
                means[name] += loss.item() / sum(len(examples) for _, examples in micro_batches)
    model([], progress).backward()  # every process must synchronise, even one that had no example or skipped its last
    return means
