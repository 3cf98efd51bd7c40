"""The state of PyTorch that a cache or a custom kernel must respect: edits of tensors, and modes of computing."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad

T = TypeVar("T")


class Stamp:
    """Tells, without reading a tensor's values, whether it was edited in place or asked for a gradient since now.

    PyTorch does not count edits through `.data`, through NumPy or by a fused optimiser, so this is no
    ground for caching what depends on a caller's tensor.
    """

    def __init__(self, tensor: Tensor) -> None:
        self._tensor, self._tracked = tensor, tensor.requires_grad
        self._version = None if tensor.is_inference() else tensor._version

    def holds(self) -> bool:
        tensor = self._tensor
        return tensor.requires_grad == self._tracked and (self._version is None or tensor._version == self._version)


def transforming() -> bool:
    """Whether `torch.func` or forward-mode differentiation is at work. Both need PyTorch's own operations."""
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def autocasting() -> bool:
    return torch._C._is_any_autocast_enabled()


def special_mode() -> bool:
    """Whether a result made now may differ from one made in an ordinary pass, or be of no use in one."""
    return torch.is_inference_mode_enabled() or autocasting() or transforming()


def checkpointing() -> bool:
    """Whether hooks see the tensors saved for the backward pass. `torch.utils.checkpoint` expects the same twice."""
    return torch._C._autograd._top_saved_tensors_default_hooks(True) is not None


def in_ordinary_mode(compute: Callable[[], T]) -> T:
    """Compute a constant that will be kept, so that it is the same whichever mode first asks for it."""
    if not special_mode():
        return compute()
    with ExitStack() as modes:
        tracking = torch.is_grad_enabled()
        modes.enter_context(torch.inference_mode(False))
        modes.enter_context(torch.set_grad_enabled(tracking))
        modes.enter_context(torch._C._DisableFuncTorch())
        modes.enter_context(torch._C._DisableAutocast())
        return compute()


def to_numpy(tensor: Tensor | np.ndarray) -> np.ndarray:
    """The values of ids or of a mask, also inside `torch.func`. On a CPU they share the tensor's memory."""
    if not isinstance(tensor, Tensor):
        return np.asarray(tensor)
    if not transforming():
        return tensor.numpy(force=True)
    return in_ordinary_mode(lambda: torch.func.debug_unwrap(tensor).numpy(force=True))
