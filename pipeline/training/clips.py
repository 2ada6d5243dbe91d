"""A few frames with their object numbers, and the random changes that training makes to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from sayseg.stages.video import Picture

T = TypeVar("T")


def uniform(low: float = 0.0, high: float = 1.0) -> float:
    """All chance comes from PyTorch's generator, which the trainer seeds."""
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

    def scaled(self, factor: float) -> Clip:
        if (size := tuple(max(1, round(side * factor)) for side in self.size)) == self.size:
            return self
        pictures = functional.interpolate(self.pictures, size, mode="bilinear", antialias=True)
        return Clip(pictures, functional.interpolate(self.labels[None], size, mode="nearest-exact")[0])

    def flipped(self) -> Clip:
        return Clip(self.pictures.flip(3), self.labels.flip(2))

    def cropped(self, height: int, width: int) -> Clip:
        """Take a random part. Where the clip is too small, it is padded with background."""
        top, left = (
            one_of(range(max(0, side - own) + 1)) for side, own in zip(self.size, (height, width), strict=True)
        )
        margins = -left, width + left - self.size[1], -top, height + top - self.size[0]
        return Clip(functional.pad(self.pictures, margins, value=128), functional.pad(self.labels, margins))

    def relit(self) -> Clip:
        """Hue is left alone, since sentences name colours."""
        grey = self.pictures.mean(1, keepdim=True)
        pictures = grey.lerp(self.pictures, uniform(0.7, 1.3)) * uniform(0.7, 1.3) + uniform(-24, 24)
        return Clip(pictures.clamp(0, 255), self.labels)

    def wobbled(self) -> Clip:
        """Turn, zoom and shift each frame its own way, which makes a video of a repeated picture."""
        frames, (height, width) = len(self.labels), self.size
        angle, zoom, right, down = (2 * torch.rand(4, frames) - 1) * torch.tensor([[0.35], [0.1], [0.2], [0.2]])
        cos, sin = (1 + zoom) * angle.cos(), (1 + zoom) * angle.sin()
        moves = torch.stack([cos, -sin * height / width, right, sin * width / height, cos, down], 1).view(-1, 2, 3)
        grid = functional.affine_grid(moves.to(self.pictures.device), [frames, 1, height, width], False)
        labels = functional.grid_sample(self.labels[:, None].float(), grid, "nearest", align_corners=False)
        return Clip(functional.grid_sample(self.pictures, grid, align_corners=False), labels[:, 0].byte())
