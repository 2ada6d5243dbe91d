"""Embeddings as JSON, for the cache: half precision, in base 64."""

from base64 import b64decode, b64encode
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


def packed(array: Floats) -> Any:
    return {"shape": list(array.shape), "data": b64encode(array.astype("<f2").tobytes()).decode()}


def unpacked(data: Any) -> Floats:
    return np.frombuffer(b64decode(data["data"]), "<f2").astype(np.float32).reshape(data["shape"])
