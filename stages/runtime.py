"""Where the networks run, and the ones that are loaded."""

import gc
import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import RLock
from typing import Any, Self

from sayseg.errors import InputError, UsageError

PRECISIONS = ("float32", "bfloat16")

# Only CUDA's allocator has an exception of its own. MPS, the CPU and CUDA's libraries raise a RuntimeError.
_OUT_OF_MEMORY = re.compile("out of memory|can't allocate memory|not enough memory|ALLOC_FAILED|Invalid buffer size")

_loaded: dict[Hashable, Any] = {}
_flags_lock = RLock()
"""PyTorch's back-end flags belong to the whole process, so two threads must not set and restore them at once."""


@dataclass(frozen=True)
class Runtime:
    device: str = "auto"
    precision: str = "float32"
    worker_index: int | None = None
    """This worker's local rank. A machine's workers share its GPUs round-robin."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", self.device):
            raise UsageError(f"unknown device {self.device!r}: choose auto, cpu, cuda, cuda:N or mps")
        if self.precision not in PRECISIONS:
            raise UsageError(f"unknown precision {self.precision!r}: choose {' or '.join(PRECISIONS)}")

    @property
    def device_type(self) -> str:
        return self.device.partition(":")[0]

    @property
    def identity(self) -> list[str]:
        """What of the runtime can change a network's output."""
        return [self.device_type, self.precision]

    def resolve(self) -> Self:
        """Return this runtime with a real device, having checked that the machine can run it. Imports PyTorch."""
        import torch

        from sayseg.third_party import matmul

        gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())] if torch.cuda.is_available() else []
        available = ["cuda"] * bool(gpus) + gpus + ["mps"] * torch.backends.mps.is_available() + ["cpu"]
        device = available[0] if self.device == "auto" else self.device
        if device not in available:
            raise UsageError(f"there is no device {device!r} here, only {', '.join(available)}")
        if device == "cuda" and self.worker_index is not None:
            device = gpus[self.worker_index % len(gpus)]
        if (device, self.precision) == ("cpu", "bfloat16") and not matmul.supports_bfloat16():
            raise UsageError("this CPU has no bfloat16 and emulates it over 100 times slower: use float32")
        return type(self)(device, self.precision)

    def load[T](self, loader: Callable[..., T], *args: Hashable) -> T:
        """Return ``loader(*args, device)``, called once a process and at this precision."""
        key = (loader, args, self)
        if key not in _loaded:
            with self.computing():
                if key not in _loaded:  # another thread may have loaded it while this one waited
                    _loaded[key] = loader(*args, self.device)
        return _loaded[key]

    @contextmanager
    def computing(self) -> Iterator[None]:
        """Run networks without gradients, at this precision. Never yield from inside: the modes would leak."""
        import torch

        from sayseg.third_party.matmul import fastest_matmul

        try:
            # In float32 cuDNN either rounds to 10 bits or, told not to, picks FFTs that are several times slower than
            # PyTorch's own convolutions.
            half = self.precision == "bfloat16"
            with (
                _flags_lock,
                torch.no_grad(),
                torch.autocast(self.device_type, torch.bfloat16, half),
                torch.backends.cudnn.flags(half),
                fastest_matmul(self.device),
            ):
                yield
        except (RuntimeError, MemoryError) as error:
            if not isinstance(error, torch.OutOfMemoryError | MemoryError) and not _OUT_OF_MEMORY.search(str(error)):
                raise
            raise InputError(
                f"{self.device} ran out of memory: try --precision bfloat16, a smaller model, fewer queries in one "
                "run, or --device cpu. Finished work is cached"
            ) from error


def unload() -> None:
    """Release every loaded model. The next run loads what it needs again."""
    _loaded.clear()
    gc.collect()
