"""How a process of our own gets its memory. None of this can be undone, so it is never done to a user's program."""

import ctypes
import gc
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_BLOCK, _MOST_KEPT = 128 << 20, 1 << 30


def tune_allocator() -> None:
    """Avoid the page faults that large temporaries cause on a CPU. Call it before PyTorch is imported."""
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    gc.set_threshold(50_000)  # by default, a batch's records would be searched for cycles again and again
    # glibc hands large blocks back at once, so every frame would fault its temporaries in anew.
    # An old glibc refuses so large a block, and is then better left to adjust both bounds itself.
    if platform.libc_ver()[0] == "glibc" and (mallopt := ctypes.CDLL(None).mallopt)(_M_MMAP_THRESHOLD, _LARGEST_BLOCK):
        mallopt(_M_TRIM_THRESHOLD, _MOST_KEPT)
