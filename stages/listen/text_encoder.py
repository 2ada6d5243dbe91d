"""A text encoder, as a bridge sees it."""

from collections.abc import Callable
from dataclasses import dataclass

from sayseg.stages.arrays import Floats


@dataclass(frozen=True)
class TextEncoder:
    identity: str
    """Names the weights."""
    encode: Callable[[str], Floats]
    """Gives a sentence's (L, C) states."""
    pooled: bool
    """Whether L is always 1."""
