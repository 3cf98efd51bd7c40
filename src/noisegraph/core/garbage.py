"""Sparing the garbage collector walks that cannot find anything."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def gc_paused() -> Iterator[None]:
    """For a block that builds many objects and keeps them. The collector would walk over them again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextmanager
def gc_frozen() -> Iterator[None]:
    """Keep all that exists by the end of the block from the collector for good, so only in a process of our own.

    It would walk over all of PyTorch during the import, at exit, and in each forked worker, which copies the pages.
    """
    with gc_paused():
        yield
        gc.freeze()
