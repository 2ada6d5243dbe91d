"""A few frames with their object numbers, and the augmentations that training applies to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torchvision import tv_tensors
from torchvision.transforms import v2

from sayseg.stages.video import Picture


def uniform(low: float = 0.0, high: float = 1.0) -> float:
    """All randomness comes from PyTorch's generator, which the trainer seeds."""
    return low + (high - low) * float(torch.rand(()))


def one_of[T](options: Sequence[T]) -> T:
    return options[int(torch.randint(len(options), ()))]


@dataclass(frozen=True)
class Clip:
    pictures: Tensor  # (T, 3, H, W), from 0 to 255
    labels: Tensor  # (T, H, W), bytes

    @classmethod
    def of(cls, pictures: Sequence[Picture], labels: Sequence[NDArray[np.generic]], device: str) -> Self:
        pixels, numbers = (torch.from_numpy(np.stack(each)).to(device, torch.uint8) for each in (pictures, labels))
        return cls(pixels.permute(0, 3, 1, 2).float(), numbers)

    @property
    def size(self) -> tuple[int, int]:
        return self.labels.shape[1], self.labels.shape[2]

    def to(self, device: str) -> Clip:
        return Clip(self.pictures.to(device), self.labels.to(device))

    def scaled(self, factor: float) -> Clip:
        if (size := tuple(max(1, round(side * factor)) for side in self.size)) == self.size:
            return self
        pictures = functional.interpolate(self.pictures, size, mode="bilinear", antialias=True)
        return Clip(pictures, functional.interpolate(self.labels[None], size, mode="nearest-exact")[0])

    def flipped(self) -> Clip:
        return Clip(self.pictures.flip(3), self.labels.flip(2))

    def cropped(self, height: int, width: int) -> Clip:
        """Take a random part. Where the clip is too small, it is padded with background."""
        top = one_of(range(max(0, self.size[0] - height) + 1))
        left = one_of(range(max(0, self.size[1] - width) + 1))
        margins = -left, width + left - self.size[1], -top, height + top - self.size[0]
        return Clip(functional.pad(self.pictures, margins, value=128), functional.pad(self.labels, margins))

    def colour_jittered(self) -> Clip:
        """Hue is left alone, since sentences name colours."""
        grey = self.pictures.mean(1, keepdim=True)
        pictures = grey.lerp(self.pictures, uniform(0.7, 1.3)) * uniform(0.7, 1.3) + uniform(-24, 24)
        return Clip(pictures.clamp(0, 255), self.labels)

    def affine_jittered(self) -> Clip:
        """Turn, zoom and shift each frame its own way, which makes a video of a repeated picture."""
        warp = v2.RandomAffine(20, translate=(0.1, 0.1), scale=(0.9, 1.1), interpolation=v2.InterpolationMode.BILINEAR)
        pictures, labels = zip(*map(warp, self.pictures, map(tv_tensors.Mask, self.labels), strict=True), strict=True)
        return Clip(torch.stack(pictures), torch.stack(labels))
