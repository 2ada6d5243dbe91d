"""How large an input may be. Each bound is far above real footage, and is checked before any work."""

from pathlib import Path

from sayseg.errors import InputError

LONGEST_SIDE = 16_384
MOST_PIXELS = 80_000_000
MOST_FRAMES = 250_000
MOST_QUERIES = 1_000


def require_within_limits(source: str | Path, height: int, width: int, frames: int) -> None:
    if max(height, width) > LONGEST_SIDE or height * width > MOST_PIXELS:
        raise InputError(
            f"{source} is {width}x{height}, over the limit of {LONGEST_SIDE:,} pixels a side and "
            f"{MOST_PIXELS:,} in all: scale it down"
        )
    if frames > MOST_FRAMES:
        raise InputError(f"{source} has over {MOST_FRAMES:,} frames, which is the limit: cut it into parts")
