"""Pausing Python's garbage collector where it would take time and free nothing."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def gc_paused() -> Iterator[None]:
    """Pause the collector for a block that builds many objects and keeps them, which it would scan repeatedly."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextmanager
def gc_frozen() -> Iterator[None]:
    """Pause the collector, and then exempt all existing objects from it. That is permanent, so not for library calls.

    Use it around the import of PyTorch. The collector would otherwise scan PyTorch's objects during the import, at
    exit, and in each forked worker, where the scan makes the system copy memory that the workers could have shared.
    """
    with gc_paused():
        yield
        gc.freeze()
