"""Adam, and one step of descent."""

from collections.abc import Callable, Iterable
from inspect import unwrap
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks

_STEP_SETTINGS = (
    *("lr", "weight_decay", "eps", "amsgrad", "maximize", "decoupled_weight_decay"),
    *("foreach", "fused", "capturable", "differentiable"),
)


class Optimizer(Protocol):
    """What `descend` needs. The optimisers of `torch.optim` have it too."""

    def zero_grad(self) -> None: ...

    def step(self) -> object: ...


class Adam(torch.optim.Adam):
    """`torch.optim.Adam`, fused unless told otherwise.

    PyTorch's methods import its compiler on their first call, which takes seconds. The ones here do the same work
    without that import.
    """

    add_param_group = unwrap(torch.optim.Adam.add_param_group)
    state_dict = unwrap(torch.optim.Adam.state_dict)
    load_state_dict = unwrap(torch.optim.Adam.load_state_dict)

    def __init__(self, parameters: Iterable[Any], lr: float, weight_decay: float = 0, **settings: Any) -> None:
        settings.setdefault("fused", not (settings.get("foreach") or settings.get("differentiable")))
        given = parameters if isinstance(parameters, Tensor) else list(parameters) or [{"params": []}]
        super().__init__(given, lr, weight_decay=weight_decay, **settings)

    @property
    def parameters(self) -> list[Tensor]:
        return [parameter for group in self.param_groups for parameter in group["params"]]

    @property
    def lr(self) -> float:
        """The first group's learning rate. Setting it sets that of every group."""
        return self.param_groups[0]["lr"]

    @lr.setter
    def lr(self, lr: float) -> None:
        for group in self.param_groups:
            group["lr"] = lr

    def zero_grad(self, set_to_none: bool = True) -> None:
        if not set_to_none:
            unwrap(torch.optim.Adam.zero_grad)(self, set_to_none)
            return
        for parameter in self.parameters:
            parameter.grad = None

    def step(self, *args: Any, **kwargs: Any) -> Any:
        """PyTorch wraps each step for hooks and the profiler. On a small graph that is worth skipping without them."""
        hooks = self._optimizer_step_pre_hooks or self._optimizer_step_post_hooks
        watched = hooks or _global_optimizer_pre_hooks or _global_optimizer_post_hooks
        step = self.profile_hook_step(Adam._step) if watched or torch._C._autograd._profiler_enabled() else Adam._step
        return step(self, *args, **kwargs)

    step.hooked = True  # type: ignore[attr-defined]

    def _step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else torch.enable_grad()(closure)()
        with torch.set_grad_enabled(self.defaults["differentiable"]):
            for group in self.param_groups:
                # The parameters that have a gradient, those gradients, three moments and the numbers of steps.
                tensors: tuple[Any, Any, Any, Any, Any, Any] = ([], [], [], [], [], [])
                has_complex = self._init_group(group, *tensors)
                settings = {name: group[name] for name in _STEP_SETTINGS}
                settings |= {name: getattr(self, name, None) for name in ("grad_scale", "found_inf")}  # `GradScaler`
                beta1, beta2 = group["betas"]
                adam(*tensors, has_complex=has_complex, beta1=beta1, beta2=beta2, **settings)
        return loss


def descend(loss: Tensor, *optimizers: Optimizer, clip: Iterable[Tensor] = ()) -> Tensor:
    """Clear the gradients, backpropagate and update. Returns the loss, detached.

    Args:
        clip: Parameters whose joint gradient norm is clipped to 1 before the update.
    """
    for optimizer in optimizers:
        optimizer.zero_grad()
    loss.backward()
    if clip := list(clip):
        torch.nn.utils.clip_grad_norm_(clip, 1.0)
    for optimizer in optimizers:
        optimizer.step()
    return loss.detach()
