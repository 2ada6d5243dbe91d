"""What an object and its surroundings looked like."""

from dataclasses import dataclass, replace
from io import BytesIO
from typing import Self

import numpy as np

from sayseg.stages.boxes import slices
from sayseg.stages.colours import Histogram, colour_histogram, colour_similarity
from sayseg.stages.cuts import thumbnail
from sayseg.stages.mask import Mask
from sayseg.stages.video import Picture

_SMOOTHING = 0.8  # the share of the recent colours that is kept from frame to frame
_MOST_PIXELS = 5000  # that are sampled for a histogram


@dataclass(frozen=True)
class Appearance:
    seed_colours: Histogram
    recent_colours: Histogram
    scene: Picture
    """A thumbnail of the frame on which the object was last seen."""

    @classmethod
    def of_seed(cls, picture: Picture, seed: Mask) -> Self:
        colours = _colours(picture, seed)
        return cls(colours, colours, thumbnail(picture))

    def seen_again(self, picture: Picture, mask: Mask) -> Self:
        recent = _SMOOTHING * self.recent_colours + (1 - _SMOOTHING) * _colours(picture, mask)
        return replace(self, recent_colours=recent, scene=thumbnail(picture))

    def similarity(self, picture: Picture, mask: Mask) -> float:
        """Compare a mask's colours with the seed's and with the recent ones, since the light may have changed."""
        colours = _colours(picture, mask)
        return max(colour_similarity(colours, self.seed_colours), colour_similarity(colours, self.recent_colours))

    def similarity_to_seed(self, picture: Picture, mask: Mask) -> float:
        return colour_similarity(_colours(picture, mask), self.seed_colours)

    def to_bytes(self) -> bytes:
        np.savez(stream := BytesIO(), **vars(self))
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, saved: bytes) -> Self:
        return cls(**np.load(BytesIO(saved)))


def _colours(picture: Picture, mask: Mask) -> Histogram:
    inside = slices(mask.box)
    pixels = picture[inside][mask.decode()[inside]]
    return colour_histogram(pixels[:: 1 + len(pixels) // _MOST_PIXELS])
