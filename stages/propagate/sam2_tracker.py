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
from sayseg.third_party.pixels import cut
from sayseg.third_party.sam2.follower import Follower
from sayseg.third_party.sam2.memory import Reading, prepare
from sayseg.third_party.sam2.network import Prediction, Sam2

_WINDOWS = 16  # of one frame that are kept encoded

Frame = Callable[[Window], Reading]
"""Encodes a window of a frame, once for all the objects that look through it."""


@dataclass(frozen=True)
class Sam2Tracker:
    network: Sam2
    side: int
    zoom: bool
    background_stride: int

    def encode(self, picture: Picture) -> Frame:
        pixels, attention = torch.tensor(picture, device=self.network.device), self.network.layers.memory_attention
        return lru_cache(_WINDOWS)(
            lambda window: prepare(attention, self.network.encode(pixels[window.part], self.side))
        )

    def follow(self, frame: Frame, seed: Pixels) -> "_State":
        window = self.window(mask := Mask.encode(seed, 1))
        inside = torch.tensor(seed[window.part], device=self.network.device)
        return _State(self, Follower.start(self.network, frame(window), inside, self.background_stride), mask)

    def resume(self, saved: bytes) -> "_State":
        state = from_bytes(saved, self.network.device)
        return _State(self, Follower.from_state_dict(self.network, self.background_stride, state), Mask(*state["last"]))

    def window(self, mask: Mask) -> Window:
        return Window.around(mask) if self.zoom else Window.whole(mask.size)


@dataclass
class _State:
    tracker: Sam2Tracker
    follower: Follower
    last: Mask

    def step(self, frame: Frame) -> Mask:
        for window in self.tracker.window(self.last), Window.whole(self.last.size):
            found = self.follower.predict(frame(window))
            self.last = _pasted(found, window)
            if window.holds(self.last):
                break
        self.follower.remember(frame(window), found)
        return self.last

    def save(self) -> bytes:
        return to_bytes(self.follower.state_dict() | {"last": astuple(self.last)})


def _pasted(found: Prediction, window: Window) -> Mask:
    pixels = np.zeros(window.size, bool, order="F")
    pixels[window.part] = cut(found.logits, pixels[window.part].shape)
    return Mask.encode(pixels, float(found.presence.sigmoid() * found.quality))
