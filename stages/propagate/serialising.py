"""A tracker's tensors as bytes. Their strides are kept, so a resumed tracker rounds exactly as an unbroken one."""

from io import BytesIO
from typing import Any

import torch


def to_bytes(state: dict[str, Any]) -> bytes:
    torch.save(state, stream := BytesIO())
    return stream.getvalue()


def from_bytes(saved: bytes, device: torch.device) -> dict[str, Any]:
    return torch.load(BytesIO(saved), device, weights_only=True)
