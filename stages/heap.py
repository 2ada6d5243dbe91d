"""Reusing freed memory. glibc hands large blocks back at once, so every frame would fault its temporaries in anew."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_BLOCK, _MOST_KEPT = 128 << 20, 1 << 30


def keep_freed_memory() -> None:
    """This holds for the whole process."""
    # An old glibc refuses so large a block, and is then better left to adjust both bounds itself.
    if platform.libc_ver()[0] == "glibc" and (mallopt := ctypes.CDLL(None).mallopt)(_M_MMAP_THRESHOLD, _LARGEST_BLOCK):
        mallopt(_M_TRIM_THRESHOLD, _MOST_KEPT)
