"""One computation of a network's first layer for an evaluation pass and the next training pass."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from noisegraph.backbones.layers import modules_of
from noisegraph.edges import Hop
from noisegraph.graph import Graph
from noisegraph.torch_state import checkpointing, special_mode


class _Kept(NamedTuple):
    """A result with its autograd graph, and what it was computed from.

    Attributes:
        settings: All that can be compared without reading the parameters' values.
        storage: The parameters' memory, held so that no other tensor can come to have its address.
    """

    value: Tensor
    settings: list[Any]
    storage: list[Tensor]
    weights: list[Tensor]


class SharedPass:
    """Keeps the result of a pass without gradient until a pass with gradient, on the same rows, has used it.

    It works only on a CPU. On a GPU, comparing the parameters would make the host wait for longer than it saves.
    """

    def __init__(self) -> None:
        self._trained_on: tuple[Graph, Hop] | None = None
        self._kept: _Kept | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Copies start empty, since the result belongs to the original's parameters."""
        return SharedPass, ()

    def applies(self, layer: nn.Module, graph: Graph, hop: Hop) -> bool:
        """Whether this pass covers the rows of the latest training pass, in a mode that allows sharing."""
        if not graph.lasting or graph.device.type != "cpu":
            return False
        if special_mode() or checkpointing() or torch._C._len_torch_dispatch_stack():
            return False
        if layer.training and torch.is_grad_enabled() and self._trained_on != (graph, hop):
            self._kept, self._trained_on = None, (graph, hop)
        return self._trained_on == (graph, hop)

    def result(self, layer: nn.Module, compute: Callable[[], Tensor]) -> Tensor:
        """What `compute` gives. It must depend only on the layer's parameters and settings, and on the graph."""
        kept, self._kept, tracking = self._kept, None, torch.is_grad_enabled()
        if kept is None and tracking:
            return compute()
        settings, weights = _inputs(layer)
        if any(type(weight) is not nn.Parameter for weight in weights):  # They are the result of a computation.
            return compute()
        # Values too, since fused optimisers and edits through `.data` leave the version as it was.
        if kept is None or kept.settings != settings or not all(map(torch.equal, kept.weights, weights)):
            if tracking:
                return compute()
            with torch.enable_grad():
                value = compute()
            kept = _Kept(value, settings, [w.detach() for w in weights], [w.detach().clone() for w in weights])
        if tracking:
            return kept.value  # Its autograd graph serves one backward pass.
        self._kept = kept
        return kept.value.detach()


def _inputs(layer: nn.Module) -> tuple[list[Any], list[Tensor]]:
    """The layer's public attributes and the state of its tensors, and those tensors."""
    settings: list[Any] = []
    weights: list[Tensor] = []
    for module in modules_of(layer):
        public = [value for name, value in vars(module).items() if name[0] != "_" and name != "training"]
        for value in (*public, *module._parameters.values()):
            if isinstance(value, Tensor):
                weights.append(value)
                settings.append((id(value), value.data_ptr(), value._version, value.requires_grad))
            else:
                settings.append(value)
    return settings, weights
