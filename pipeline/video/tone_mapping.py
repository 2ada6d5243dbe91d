"""From HLG or PQ, as cameras record it, to the ordinary colours that models know (ITU-R BT.2100 and BT.2408).

FFmpeg's scaler can do this too, but it either clips every highlight or darkens the picture by a fifth.
"""

from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sayseg.stages.video import Picture

PQ, HLG = 16, 18  # the numbers of their transfer characteristics
_BT709 = 1  # and of the ordinary primaries

_WHITE = 203  # cd/m2: a sheet of paper
_PQ_PEAK, _HLG_PEAK = 10_000, 1_000  # cd/m2
_HLG_GAMMA = 1.2  # what a display with that peak applies to luminance
_KNEE = 0.7  # of white. Darker light is kept as it is, and all that is brighter is squeezed in above it
_DISPLAY_GAMMA = 2.4
_LEVELS = 65_535
_BAND = 1 << 15  # pixels at a time, which fit the CPU's cache

_LUMINANCE = np.array([[0.2627, 0.6780, 0.0593]])
_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])


def tone_mapped(signal: NDArray[Any], transfer: int, primaries: int) -> Picture:
    """Take (H, W, 3) 16-bit RGB. Its primaries are BT.2020's, unless they are stated as BT.709's."""
    rows = max(1, _BAND // signal.shape[1])
    bands = (signal[top : top + rows] for top in range(0, len(signal), rows))
    return np.concatenate([_band(band, transfer, primaries) for band in bands])


def _band(signal: NDArray[Any], transfer: int, primaries: int) -> Picture:
    light = _light_table(transfer).take(signal)
    if transfer == HLG:
        light *= (_HLG_PEAK / _WHITE * cv2.pow(cv2.transform(light, _LUMINANCE), _HLG_GAMMA - 1))[..., None]
    if primaries != _BT709:
        light = np.asarray(cv2.transform(light, _TO_BT709), np.float32)
    # All three channels get the gain of the brightest, which keeps the hue.
    brightest = np.maximum(np.maximum(light[..., 0], light[..., 1]), light[..., 2]).clip(_KNEE)
    excess, room = brightest - _KNEE, 1 - _KNEE
    light *= (_LEVELS * (_KNEE + room * excess / (room + excess)) / brightest)[..., None]
    return _signal_table().take(light.clip(0, out=light).astype(np.uint16))


@cache
def _light_table(transfer: int) -> NDArray[np.float32]:
    """For PQ, the display's light as a multiple of white. For HLG, the scene's from 0 to 1."""
    signal = np.linspace(0, 1, _LEVELS + 1)
    if transfer == HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(signal <= 0.5, signal**2 / 3, bright).astype(np.float32)
    power = signal ** (1 / 78.84375)
    light = ((power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
    return (_PQ_PEAK / _WHITE * light).astype(np.float32)


@cache
def _signal_table() -> NDArray[np.uint8]:
    return (255 * np.linspace(0, 1, _LEVELS + 1) ** (1 / _DISPLAY_GAMMA)).round().astype(np.uint8)
