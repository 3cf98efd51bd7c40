"""Counting floating-point operations (FLOPs): 2·m·k·n for each matrix product, and nothing else.

The count describes the model, and not the kernels that compute it. So a product with sparse features counts as if
they were dense, and work along edges counts nothing. The formulas for all such kernels are at the end of this file.

PyTorch's `FlopCounterMode` is only the fallback. It imports PyTorch's compiler, which costs each worker over a second
and 90 MB, and its module hooks make a backbone turn sparse features into dense ones.
"""

import functools
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

from noisegraph.core.torch_internals import dispatch_depth, operation_listener

P = ParamSpec("P")
T = TypeVar("T")

_LEFT_OPERAND = {"mm": 0, "bmm": 0, "addmm": 1, "addmm_": 1, "baddbmm": 1, "baddbmm_": 1}
"""PyTorch's matrix products, each with the position of its left matrix among the arguments."""


class Counter:
    """Adds the operations between `start` and `stop` to `total`, backward passes included.

    Args:
        changes_routes: Backbones take no shortcuts while it runs, so the count describes the model. They then draw
            other dropout masks. With False, it counts what is really computed, and changes no result.
    """

    def __init__(self, changes_routes: bool = True) -> None:
        self.total = 0
        self.running = False
        self._changes_routes = changes_routes
        self._contexts = ExitStack()
        self._depth = dispatch_depth()

    def start(self) -> None:
        if self.running:
            return
        if listener := operation_listener(self._listen, hidden=not self._changes_routes):
            self._contexts.enter_context(listener)
            # On a GPU, backward passes would otherwise run in another thread, where `_active` is not set.
            self._contexts.enter_context(torch.autograd.set_multithreading_enabled(False))
            self._contexts.callback(_active.reset, _active.set(self))
        else:
            from torch.utils.flop_counter import FlopCounterMode

            fallback = self._contexts.enter_context(FlopCounterMode(display=False))
            self._contexts.callback(lambda: setattr(self, "total", self.total + fallback.get_total_flops()))
        self.running, self._depth = True, dispatch_depth()

    def stop(self) -> None:
        self._contexts.close()
        self.running, self._depth = False, dispatch_depth()

    def can_switch(self) -> bool:
        """Whether it may be started or stopped now: the code that it counts is not in a dispatch mode of its own."""
        return dispatch_depth() == self._depth

    def _listen(self, name: str, args: Any, result: Any) -> None:
        if name in _LEFT_OPERAND:
            left = args[_LEFT_OPERAND[name]]
            is_adjacency = left.layout != torch.strided and left.shape[-2] == left.shape[-1]
            self.total += 0 if is_adjacency else 2 * result.numel() * left.shape[-1]


_active: ContextVar[Counter | None] = ContextVar("flop_counter", default=None)


def count(work: Callable[[], object]) -> int:
    """Do the work, and return the operations that it took. Backbones take no shortcuts meanwhile."""
    counter = Counter()
    counter.start()
    try:
        work()
    finally:
        counter.stop()
    return counter.total


def counted_as(formula: Callable[..., int]) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Make a kernel count as `formula` of its arguments, in place of the products that it runs."""

    def decorate(kernel: Callable[P, T]) -> Callable[P, T]:
        @functools.wraps(kernel)
        def counted(*args: P.args, **kwargs: P.kwargs) -> T:
            if (counter := _active.get()) is None:
                return kernel(*args, **kwargs)
            total = counter.total + formula(*args, **kwargs)
            result = kernel(*args, **kwargs)
            counter.total = total
            return result

        return counted

    return decorate


def nothing(*_: object) -> int:
    """The formula for work along edges, and for a backward pass that the formula of its forward pass includes."""
    return 0


def dense_product(left: Any, weight: Tensor) -> int:
    """The formula for constant sparse features times a weight matrix, and for the gradient of the weights."""
    return (2 if _needs_gradient(weight) else 1) * 2 * left.shape[0] * weight.numel()


def attention(parts: Tensor, *_: object) -> int:
    """The formula for attention over all nodes: two products of N×N×d for each head, and four more for gradients."""
    _stacked, heads, width, nodes = parts.shape
    return (6 if _needs_gradient(parts) else 2) * 2 * heads * width * nodes**2


def _needs_gradient(tensor: Tensor) -> bool:
    return tensor.requires_grad and torch.is_grad_enabled()
