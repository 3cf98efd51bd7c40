"""Keeping the memory of one epoch's tensors for the next.

Left to itself, glibc hands that memory back to the kernel, which zeroes it again page by page. Its thresholds for this
can be set but not read or reset, so they are changed only in processes of our own.
"""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_KEPT_BYTES = 512 << 20
_MOST_BLOCKS = 256  # Each costs a page fault. A process that has freed large arrays gets larger blocks.
_tuned = False


def tune_allocator() -> None:
    """Keep freed memory for the rest of this process's life. Only for a command or a worker."""
    global _tuned
    _tuned = True
    if libc := _glibc():
        trim_threshold, mmap_threshold = -1, -3
        libc.mallopt(mmap_threshold, _KEPT_BYTES // 2)
        libc.mallopt(trim_threshold, _KEPT_BYTES)
    # oneDNN keeps a kernel for each of the last 1,024 shapes, and every mini-batch has its own. Scattered among
    # the freed tensors, they stop that memory from being reused, which on a large graph wastes gigabytes.
    for cache_size in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache_size, "64")


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """Keep freed memory during the block, and change no setting.

    glibc shrinks its heap only from the end, and fills gaps in it before it asks the kernel for more. So this extends
    the heap with blocks that it never writes to, and frees all but the last, which leaves one wide gap for tensors.
    """
    if _tuned or not (libc := _glibc()):
        yield
        return
    blocks, count, size, total = (ctypes.c_void_p * _MOST_BLOCKS)(), 0, 16 << 20, 0
    while total < _KEPT_BYTES and count < _MOST_BLOCKS and size >= 1 << 16 and (block := libc.malloc(size)):
        # A block with a mapping of its own, outside the heap, has a usable size that is a multiple of 16.
        if libc.malloc_usable_size(block) % 16:
            blocks[count], count, total = block, count + 1, total + size
        else:
            libc.free(libc.realloc(block, 1))  # Freed at its full size, it would raise glibc's thresholds.
            size //= 2
    for index in range(count - 1):
        libc.free(blocks[index])
    try:
        yield
    finally:
        libc.free(blocks[max(count - 1, 0)])


@cache
def _glibc() -> ctypes.CDLL | None:
    if platform.libc_ver()[0] != "glibc":
        return None
    libc, pointer, size = ctypes.CDLL(None), ctypes.c_void_p, ctypes.c_size_t
    libc.malloc.argtypes, libc.malloc.restype = [size], pointer
    libc.realloc.argtypes, libc.realloc.restype = [pointer, size], pointer
    libc.malloc_usable_size.argtypes, libc.malloc_usable_size.restype = [pointer], size
    libc.free.argtypes, libc.free.restype = [pointer], None
    return libc
