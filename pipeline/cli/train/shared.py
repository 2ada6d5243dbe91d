"""What the training commands have in common."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Option

from sayseg.errors import UsageError

Out = Annotated[Path, Option(metavar="FILE", help="The checkpoint to write. Its work goes in FILE.training.")]
Start = Annotated[
    str | None, Option(metavar="NAME|FILE", help="A checkpoint to go on from, which decides the network.")
]
Backbone = Annotated[str, Option(metavar="NAME", help="resnet50, mobilenet, swin-b and others, pretrained; or tiny.")]
Small = Annotated[bool, Option("--small", help="A network 64 wide, for experiments on a CPU.")]
ShortSide = Annotated[int | None, Option(min=32, help="Of the frames that ReferFormer sees. [default: its own]")]
Frames = Annotated[int, Option(min=1, help="In a clip.")]
Batch = Annotated[int, Option(min=1, help="Clips in a step, over all processes.")]
PerPass = Annotated[int, Option(min=1, help="Clips that go through together. More is quicker, and takes more memory.")]
Workers = Annotated[int, Option(min=0, help="Processes that load and augment data, beside each that trains.")]
Rate = Annotated[float | None, Option(min=0, help="[default: the published recipe's]")]


def require_extra(*modules: str) -> None:
    if missing := [name for name in ("accelerate", "tensorboard", *modules) if not find_spec(name)]:
        raise UsageError(f"training needs {' and '.join(missing)}: install sayseg[train]")
