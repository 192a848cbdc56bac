import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# From malloc.h and mallopt(3). Left to itself, glibc raises its two thresholds as far as these.
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_USUAL_TRIM, _USUAL_MMAP = 64 * 2**20, 32 * 2**20
_KEPT = 2**30


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """glibc would give each step's tensors back to the system, and fault them in again."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_THRESHOLD, _USUAL_MMAP)
    libc.mallopt(_TRIM_THRESHOLD, _KEPT)
    try:
        yield
    finally:
        libc.mallopt(_TRIM_THRESHOLD, _USUAL_TRIM)
