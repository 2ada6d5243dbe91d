"""A step's checkpoint: one of those released, or the user's own file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from sayseg.errors import UsageError
from sayseg.weights import store
from sayseg.weights.catalogue import HubModel
from sayseg.weights.released import RELEASED, Released

Weights = HubModel | Released | Path


@dataclass(frozen=True)
class Checkpoint:
    source: str | Path
    """A string is a released checkpoint's name."""
    job: Literal["refer", "propagate"]

    @classmethod
    def named(cls, given: str, job: Literal["refer", "propagate"]) -> Self:
        if given not in RELEASED and not Path(given).is_file():
            raise UsageError(f"{given!r} is neither a checkpoint's file nor a name from 'sayseg weights'")
        return cls(given if given in RELEASED else Path(given), job)

    @property
    def weights(self) -> Released | Path:
        return self.source if isinstance(self.source, Path) else RELEASED[self.source]

    @property
    def file(self) -> Path:
        """It is downloaded if it has to be."""
        return self.weights if isinstance(self.weights, Path) else store.download(self.weights, check_released)

    @property
    def stamped(self) -> tuple[Path, int]:
        """What a loaded network is remembered by, so that a file that is replaced is read again."""
        return self.file.absolute(), self.file.stat().st_ctime_ns

    def check(self) -> None:
        from sayseg.stages.networks import architecture

        if (found := architecture(self.file)).startswith("ReferFormer") != (self.job == "refer"):
            other = "propagate" if self.job == "refer" else "refer"
            raise UsageError(f"{self.file} is {found}, which cannot {self.job}: give it to --{other}")


def check_released(file: Path, expected: Released) -> None:
    from sayseg.stages.networks import architecture

    if (found := architecture(file)) != expected.architecture:
        raise UsageError(f"{file} is {found}, and {expected.name} is {expected.architecture}")
