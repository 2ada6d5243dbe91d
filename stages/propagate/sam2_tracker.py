"""SAM 2 between pictures and masks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch

from sayseg.stages.mask import Mask, Pixels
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

    def follow(self, frame: Frame, seed: Pixels) -> Callable[[Frame], Mask]:
        last = Mask.encode(seed, 1)
        whole, first = Window.whole(last.size), self._window(last)
        inside = torch.tensor(seed[first.part], device=self.network.device)
        follower = Follower(self.network, frame(first), inside, self.background_stride)

        def step(frame: Frame) -> Mask:
            nonlocal last
            for window in self._window(last), whole:
                found = follower.predict(frame(window))
                if window.holds(last := _pasted(found, window)):
                    break
            follower.remember(frame(window), found)
            return last

        return step

    def _window(self, mask: Mask) -> Window:
        return Window.around(mask) if self.zoom else Window.whole(mask.size)


def _pasted(found: Prediction, window: Window) -> Mask:
    pixels = np.zeros(window.size, bool, order="F")
    pixels[window.part] = cut(found.logits, pixels[window.part].shape)
    return Mask.encode(pixels, float(found.presence.sigmoid() * found.quality))
