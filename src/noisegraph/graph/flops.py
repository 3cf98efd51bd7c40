"""Counting floating-point operations: 2·m·k·n for each matrix product, and nothing else.

The count describes the model, not our shortcuts. While it runs, backbones compute every row of a whole graph, and
products with sparse features count as if they were dense. Neighbour aggregation counts nothing.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

_LEFT_OPERAND = {
    "mm": 0,
    "bmm": 0,
    "_linear_pointwise": 0,
    "addmm": 1,
    "addmm_": 1,
    "baddbmm": 1,
    "baddbmm_": 1,
}


class Counter(TorchDispatchMode):
    total = 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Otherwise PyTorch imports its compiler, which takes seconds.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = func.overloadpacket.__name__
        if name in _LEFT_OPERAND:
            self.total += 2 * result.numel() * args[_LEFT_OPERAND[name]].shape[-1]
        return result


_active: ContextVar[Counter | None] = ContextVar("flop_counter", default=None)


def count(work: Callable[[], object]) -> int:
    """Do the work, and return the operations that it took, backward passes included."""
    counter = Counter()
    token = _active.set(counter)
    try:
        # On a GPU, backward passes would otherwise run in another thread, where `_active` is not set.
        with counter, torch.autograd.set_multithreading_enabled(False):
            work()
    finally:
        _active.reset(token)
    return counter.total


def counting() -> bool:
    return _active.get() is not None


def add(operations: int) -> None:
    """Report products that run inside a kernel which the counter cannot see into."""
    if counter := _active.get():
        counter.total += operations


@contextmanager
def uncounted() -> Iterator[None]:
    """Leave out products that stand in for work on edges, which counts nothing."""
    counter = _active.get() or Counter()
    before = counter.total
    yield
    counter.total = before
