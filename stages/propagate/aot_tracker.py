"""AOT between pictures and masks. Each object is tracked alone against the background, so none competes for pixels."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from sayseg.stages.mask import Mask, Pixels
from sayseg.stages.propagate.serialising import from_bytes, to_bytes
from sayseg.stages.video import Picture
from sayseg.third_party.aot.network import Aot, EncodedFrame
from sayseg.third_party.aot.tracker_state import TrackerState
from sayseg.third_party.pixels import cubic, normalised, to_pixels, upscale


@dataclass(frozen=True)
class AotModel:
    network: Aot
    gap: int  # frames between those that join the long-term memory
    capacity: int  # frames that it holds, beside the first

    def encode(self, picture: Picture) -> EncodedFrame:
        pixels = torch.tensor(picture, device=self.network.out.weight.device)
        return self.network.encode(normalised(cubic(pixels, self.network.size.input_size(*picture.shape[:2])))[None])

    def new_tracker(self) -> AotTracker:
        return AotTracker(self)

    def labels(self, full_size: Tensor) -> Tensor:
        """Resize a picture's (H, W) object numbers to the network's size, as a batch of one."""
        return functional.interpolate(full_size[None, None].float(), self.network.size.input_size(*full_size.shape))[0]


class AotTracker:
    def __init__(self, model: AotModel) -> None:
        self._model, self._network = model, model.network

    def step(self, frame: EncodedFrame, prompt: Pixels | None = None) -> Mask:
        if prompt is not None:
            labels = self._model.labels(torch.tensor(prompt, device=frame.features.device))
            self._state = TrackerState.start(self._network, frame, labels, 1, self._model.gap, self._model.capacity)
            self._size = prompt.shape
            return Mask.encode(prompt, 1)
        background, foreground = self._state.predict(frame)[0]
        logits = foreground - background
        mask = upscale(logits, self._size, self._network.size.corners) > 0
        self._state.update_memory(self._model.labels(mask))
        confidence = (logits.sigmoid() * (logits > 0)).sum() / (logits > 0).sum().clamp(min=1)
        return Mask.encode(to_pixels(mask), float(confidence))

    def save(self) -> bytes:
        return to_bytes(self._state.state_dict() | {"size": self._size})

    def load(self, saved: bytes) -> None:
        state = from_bytes(saved, self._network.out.weight.device)
        self._state = TrackerState.from_state_dict(self._network, self._model.gap, self._model.capacity, state)
        self._size = state["size"]
