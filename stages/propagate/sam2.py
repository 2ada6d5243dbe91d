"""Propagation by SAM 2.1."""

from collections.abc import Sequence
from typing import Any, ClassVar

from pydantic import Field

from sayseg.stages.checkpoint import Weights
from sayseg.stages.propagate.step import Propagate
from sayseg.stages.propagate.tracker import TrackingModel
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Cache
from sayseg.weights.catalogue import SAM2


class Sam2Propagate(Propagate, frozen=True):
    propagate: str
    side: int = Field(640, ge=128, le=2048, multiple_of=32)
    """What the network sees is resized to a square of this side."""
    zoom: bool = True
    """Whether it sees only the surroundings of the object, for as long as it stays inside them."""
    background_stride: int = Field(3, ge=1, le=8)
    """Remembered frames keep one background cell in this many, each way."""

    version: ClassVar[int] = 1

    @property
    def weights(self) -> Sequence[Weights]:
        return [SAM2[self.propagate]]

    def identity(self, cache: Cache) -> Any:
        return [self.version, str(SAM2[self.propagate]), self.side, self.zoom, self.background_stride]

    def tracking_model(self, runtime: Runtime) -> TrackingModel[Any]:
        from sayseg.stages.propagate.sam2_tracker import Sam2Model
        from sayseg.stages.sam2 import load_sam2

        return Sam2Model(runtime.load(load_sam2, self.propagate), self.side, self.zoom, self.background_stride)
