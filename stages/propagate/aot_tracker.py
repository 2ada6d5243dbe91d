"""AOT between pictures and masks. Each object is tracked alone against the background, so none competes for pixels."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from sayseg.stages.mask import Mask, Pixels
from sayseg.stages.propagate.serialising import from_bytes, to_bytes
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

    def follow(self, frame: Frame, seed: Pixels) -> "_State":
        first = self.labels(torch.tensor(seed, device=frame.features.device))
        return _State(self, Follower.start(self.network, frame, first, 1, self.every, self.most), seed.shape)

    def resume(self, saved: bytes) -> "_State":
        state = from_bytes(saved, self.network.out.weight.device)
        return _State(self, Follower.from_state_dict(self.network, self.every, self.most, state), state["size"])

    def labels(self, full_size: Tensor) -> Tensor:
        """Bring a picture's (H, W) object numbers to the network's size, as a batch of one."""
        return functional.interpolate(full_size[None, None].float(), self.network.size.input_size(*full_size.shape))[0]


@dataclass(frozen=True)
class _State:
    tracker: AotTracker
    follower: Follower
    size: tuple[int, ...]

    def step(self, frame: Frame) -> Mask:
        background, foreground = self.follower.predict(frame)[0]
        odds = foreground - background
        mask = upscale(odds, self.size, self.tracker.network.size.corners) > 0
        self.follower.remember(self.tracker.labels(mask))
        confidence = (odds.sigmoid() * (odds > 0)).sum() / (odds > 0).sum().clamp(min=1)
        return Mask.encode(to_pixels(mask), float(confidence))

    def save(self) -> bytes:
        return to_bytes(self.follower.state_dict() | {"size": self.size})
