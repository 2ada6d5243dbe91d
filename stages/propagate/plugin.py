"""Propagation by a user's own model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from sayseg.stages.checkpoint import Weights
from sayseg.stages.mask import Mask, Pixels
from sayseg.stages.plugins import Plugin, PluginStep
from sayseg.stages.propagate.step import Propagate
from sayseg.stages.propagate.tracker import TrackingModel
from sayseg.stages.runtime import Runtime
from sayseg.stages.video import Picture


class PluginPropagate(PluginStep, Propagate, frozen=True):
    propagate: str

    method: ClassVar[str] = "new_tracker"

    @property
    def weights(self) -> Sequence[Weights]:
        return [*filter(None, [self.checkpoint])]

    def tracking_model(self, runtime: Runtime) -> TrackingModel[Any]:
        return _Model(self.plugin, self.model(runtime))


@dataclass(frozen=True)
class _Model:
    plugin: Plugin
    model: Any

    def encode(self, picture: Picture) -> Picture:
        return picture

    def new_tracker(self) -> _Tracker:
        with self.plugin.blamed():
            return _Tracker(self.plugin, self.model.new_tracker())


@dataclass(frozen=True)
class _Tracker:
    plugin: Plugin
    tracker: Any

    def step(self, frame: Picture, prompt: Pixels | None = None) -> Mask:
        with self.plugin.blamed():
            if prompt is not None:
                self.tracker.step(frame.copy(), prompt.copy())
                return Mask.encode(prompt, 1)
            pixels, confidence = self.tracker.step(frame.copy())  # a copy, as all objects share the frame
            return self.plugin.checked_mask(pixels, confidence, (frame.shape[0], frame.shape[1]))

    def save(self) -> None:
        """Its state is unknown, so a stopped run tracks this video again from its keyframes."""

    def load(self, saved: bytes) -> None:
        raise NotImplementedError("nothing was saved")
