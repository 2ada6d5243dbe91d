"""AOT between pictures and masks. Each object is tracked alone against the background, so none competes for pixels."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from sayseg.stages.mask import Mask, Pixels
from sayseg.stages.video import Picture
from sayseg.third_party.aot.follower import Follower
from sayseg.third_party.aot.network import Aot, Frame
from sayseg.third_party.pixels import cubic, normalised, to_pixels, upscale


@dataclass(frozen=True)
class AotTracker:
    network: Aot
    every: int
    most: int

    def encode(self, picture: Picture) -> Frame:
        pixels = torch.tensor(picture, device=self.network.out.weight.device)
        return self.network.encode(normalised(cubic(pixels, self.network.size.input_size(*picture.shape[:2])))[None])

    def follow(self, frame: Frame, seed: Pixels) -> Callable[[Frame], Mask]:
        size, first = seed.shape, self.labels(torch.tensor(seed, device=frame.features.device))
        follower = Follower(self.network, frame, first, 1, self.every, self.most)

        def step(frame: Frame) -> Mask:
            background, foreground = follower.predict(frame)[0]
            odds = foreground - background
            mask = upscale(odds, size, self.network.size.corners) > 0
            follower.remember(self.labels(mask))
            confidence = (odds.sigmoid() * (odds > 0)).sum() / (odds > 0).sum().clamp(min=1)
            return Mask.encode(to_pixels(mask), float(confidence))

        return step

    def labels(self, full_size: Tensor) -> Tensor:
        """Bring a picture's (H, W) object numbers to the network's size, as a batch of one."""
        return functional.interpolate(full_size[None, None].float(), self.network.size.input_size(*full_size.shape))[0]
