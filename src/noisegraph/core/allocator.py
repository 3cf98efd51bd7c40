"""Making glibc's `malloc` keep the memory of one epoch's tensors for the next.

By default it gives each large block a mapping of its own, and returns freed memory to the kernel, which must then zero
it again page by page. Two thresholds control this: the size from which a block gets its own mapping, and how much free
memory is kept. On systems without glibc they are not touched.
"""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import psutil

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # The options' numbers in malloc.h.
_KEPT_BYTES = 512 << 20
_GLIBC_KEPT_BYTES = 64 << 20  # glibc raises the threshold by itself as a program frees large arrays, up to this value.
_MALLOC_VARIABLES = ("MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_", "MALLOC_TOP_PAD_", "MALLOC_MMAP_MAX_")
_keeping = False


def tune_allocator() -> None:
    """Keep freed memory for the rest of this process's life. Only for a command or a worker."""
    _keep(_KEPT_BYTES)
    # oneDNN keeps a kernel for each of the last 1,024 shapes, and every mini-batch has its own. Scattered among
    # the freed tensors, they stop that memory from being reused, which on a large graph wastes gigabytes.
    for cache_size in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache_size, "64")


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """Keep freed memory during the block, in a process that belongs to the user.

    The thresholds cannot be read, so afterwards they get the highest values that glibc would choose by itself.
    They are left alone if the user has set up `malloc` through the environment.
    """
    configured = "glibc.malloc" in os.environ.get("GLIBC_TUNABLES", "") or any(map(os.getenv, _MALLOC_VARIABLES))
    if _keeping or configured or not (libc := _glibc()):
        yield
        return
    resident = psutil.Process().memory_info().rss
    _keep(_KEPT_BYTES)
    try:
        yield
    finally:
        _keep(_GLIBC_KEPT_BYTES)
        bytearray(1 << 17)  # glibc looks at the new threshold only when a block of at least 64 kB is freed.
        if psutil.Process().memory_info().rss > resident + _KEPT_BYTES:
            libc.malloc_trim(0)  # This also returns the gaps between blocks in use, but it walks the whole heap.


def _keep(size: int) -> None:
    global _keeping
    _keeping = size == _KEPT_BYTES
    if libc := _glibc():
        libc.mallopt(_M_MMAP_THRESHOLD, size // 2)  # The same ratio as glibc's own.
        libc.mallopt(_M_TRIM_THRESHOLD, size)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
