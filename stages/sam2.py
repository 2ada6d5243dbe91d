"""SAM 2 for the stages: the network that proposing and propagating share, and its tracker."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from transformers import Sam2VideoModel

from sayseg.stages.mask import Mask, Pixels
from sayseg.stages.video import Picture
from sayseg.third_party.pixels import cut
from sayseg.third_party.sam2.follower import Follower
from sayseg.third_party.sam2.memory import Reading, prepare
from sayseg.third_party.sam2.network import Sam2
from sayseg.weights.catalogue import SAM2
from sayseg.weights.pretrained import load_network


def load_sam2(name: str, device: str) -> Sam2:
    return Sam2(load_network(Sam2VideoModel, SAM2[name]).to(device))


@dataclass(frozen=True)
class Sam2Tracker:
    network: Sam2
    side: int
    background_stride: int

    def encode(self, picture: Picture) -> Reading:
        return prepare(self.network.layers.memory_attention, self.network.encode(torch.tensor(picture), self.side))

    def follow(self, frame: Reading, seed: Pixels) -> Callable[[Reading], Mask]:
        size = seed.shape
        follower = Follower(self.network, frame, torch.tensor(seed, device=self.network.device), self.background_stride)

        def step(frame: Reading) -> Mask:
            found = follower.step(frame)
            return Mask.encode(cut(found.logits, size), float(found.presence.sigmoid() * found.quality))

        return step
