"""Colour histograms, which compare two frames or two views of an object."""

import numpy as np
from numpy.typing import NDArray

_BINS = 16  # for each of red, green and blue
_BLUR = 0.6  # bins, as a standard deviation

Histogram = NDArray[np.float64]


def colour_histogram(pixels: NDArray[np.uint8]) -> Histogram:
    """Return the share of each colour among (..., 3) RGB pixels, of which there must be at least one.

    The histogram is blurred, so that a slight change of light does not move a colour wholly into another bin.
    """
    bins = np.ravel_multi_index(tuple(pixels.reshape(-1, 3).T // (256 // _BINS)), (_BINS,) * 3)
    counts = np.bincount(bins, minlength=_BINS**3).reshape((_BINS,) * 3)
    distances = np.subtract.outer(np.arange(_BINS), np.arange(_BINS))
    kernel = np.exp(-0.5 * (distances / _BLUR) ** 2)
    blurred = counts.astype(float)
    for _ in range(3):
        blurred = np.tensordot(blurred, kernel, axes=(0, 0))  # blurs the first axis, and makes it the last
    return blurred.ravel() / blurred.sum()


def colour_similarity(first: Histogram, second: Histogram) -> float:
    """The Bhattacharyya coefficient: 1 for equal histograms, and 0 for two that share no colour."""
    return float(np.sqrt(first * second).sum())
