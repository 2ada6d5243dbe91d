"""Propagation by AOT or DeAOT."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field

from sayseg.stages.checkpoint import Checkpoint, Weights
from sayseg.stages.propagate.step import Propagate
from sayseg.stages.propagate.tracker import TrackingModel
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Cache
from sayseg.weights.released import AOT

_LAYERS_OF_L = 3


class AotPropagate(Propagate, frozen=True):
    propagate: str | Path
    long_term: bool | None = None
    """Whether frames join the long-term memory, as in the L models. A file of three layers is taken for L, not B."""
    remember_every: int = Field(5, ge=1)
    remember_most: int = Field(25, ge=1)
    """Beside the keyframe. Beyond this many, the oldest is forgotten."""

    version: ClassVar[int] = 1

    @property
    def weights(self) -> Sequence[Weights]:
        return [self._checkpoint.weights]

    def check(self) -> None:
        self._checkpoint.check()

    def identity(self, cache: Cache) -> Any:
        settings = [self._long_term, self.remember_every, self.remember_most]
        return ["aot", self.version, cache.digest([self._checkpoint.file]), settings]

    def tracking_model(self, runtime: Runtime) -> TrackingModel[Any]:
        from sayseg.stages.networks import load_aot
        from sayseg.stages.propagate.aot_tracker import AotModel

        network = runtime.load(load_aot, *self._checkpoint.stamped)
        opinions = self._long_term, network.size.long_term, network.size.layers >= _LAYERS_OF_L
        long_term = next(opinion for opinion in opinions if opinion is not None)
        return AotModel(network, self.remember_every, self.remember_most if long_term else 0)

    @property
    def _checkpoint(self) -> Checkpoint:
        return Checkpoint(self.propagate, "propagate")

    @property
    def _long_term(self) -> bool | None:
        named = isinstance(self.propagate, str) and self.long_term is None
        return AOT[str(self.propagate)].long_term if named else self.long_term
