"""Reading frames in falling order from a codec, which only runs forwards."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from operator import neg
from shutil import disk_usage
from tempfile import SpooledTemporaryFile, gettempdir

import numpy as np

from sayseg.stages.video import Picture

_IN_MEMORY = 128 << 20  # bytes. What does not fit goes to a temporary file


def read_either_way(
    read_forwards: Callable[[Sequence[int]], Iterator[Picture]],
    keyframe_before: Callable[[int], int],
    size: tuple[int, int],
    indices: Sequence[int],
) -> Iterator[Picture]:
    if len(indices) < 2 or indices[0] < indices[-1]:
        yield from read_forwards(indices)
        return
    shape, done = (*size, 3), 0
    each = math.prod(shape)
    while done < len(indices):
        # A run reaches down to a keyframe, or a long group of pictures would be decoded again for each run in it.
        least = min(len(indices), done + max(1, _IN_MEMORY // each))
        whole = bisect_right(indices, -keyframe_before(indices[least - 1]), key=neg)
        run = indices[done : max(least, min(whole, done + disk_usage(gettempdir()).free // (4 * each)))]
        with SpooledTemporaryFile(_IN_MEMORY) as spool:
            for picture in read_forwards(run[::-1]):
                spool.write(picture.data)
            for place in reversed(range(len(run))):
                spool.seek(place * each)
                yield np.frombuffer(spool.read(each), np.uint8).reshape(shape)
        done += len(run)
