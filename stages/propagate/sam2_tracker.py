"""SAM 2 between pictures and masks."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import lru_cache

import numpy as np
import torch

from sayseg.stages.mask import Mask, Pixels
from sayseg.stages.propagate.serialising import from_bytes, to_bytes
from sayseg.stages.propagate.window import Window
from sayseg.stages.video import Picture
from sayseg.third_party.pixels import logits_to_mask
from sayseg.third_party.sam2.memory import PreparedFrame, prepare_frame
from sayseg.third_party.sam2.network import Prediction, Sam2
from sayseg.third_party.sam2.tracker_state import TrackerState

_CACHED_WINDOWS = 16  # of one frame

type Frame = Callable[[Window], PreparedFrame]
"""Encodes a window of a frame, once for all the objects that are searched for in it."""


@dataclass(frozen=True)
class Sam2Model:
    network: Sam2
    side: int
    zoom: bool
    background_stride: int

    def encode(self, picture: Picture) -> Frame:
        pixels = torch.tensor(picture, device=self.network.device)
        return lru_cache(_CACHED_WINDOWS)(lambda window: prepare_frame(self.network, pixels[window.slices], self.side))

    def new_tracker(self) -> Sam2Tracker:
        return Sam2Tracker(self)

    def window(self, mask: Mask) -> Window:
        return Window.around(mask) if self.zoom else Window.whole(mask.size)


class Sam2Tracker:
    def __init__(self, model: Sam2Model) -> None:
        self._model, self._network = model, model.network

    def step(self, frame: Frame, prompt: Pixels | None = None) -> Mask:
        if prompt is not None:
            self._last = Mask.encode(prompt, 1)
            window = self._model.window(self._last)
            cropped = torch.tensor(prompt[window.slices], device=self._network.device)
            self._state = TrackerState.start(self._network, frame(window), cropped, self._model.background_stride)
            return self._last
        for window in self._model.window(self._last), Window.whole(self._last.size):
            prediction = self._state.predict(frame(window))
            self._last = _paste_into_frame(prediction, window)
            if window.contains(self._last):
                break
        self._state.update_memory(frame(window), prediction)
        return self._last

    def save(self) -> bytes:
        return to_bytes(self._state.state_dict() | {"last": astuple(self._last)})

    def load(self, saved: bytes) -> None:
        state = from_bytes(saved, self._network.device)
        self._state = TrackerState.from_state_dict(self._network, self._model.background_stride, state)
        self._last = Mask(*state["last"])


def _paste_into_frame(prediction: Prediction, window: Window) -> Mask:
    pixels = np.zeros(window.size, bool, order="F")
    pixels[window.slices] = logits_to_mask(prediction.logits, pixels[window.slices].shape)
    return Mask.encode(pixels, float(prediction.object_score.sigmoid() * prediction.iou))
