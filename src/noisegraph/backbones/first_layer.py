"""Computes a network's first layer once for an evaluation pass and the next training pass.

No weight changes between the two, so they give the same result up to the first dropout or batch norm.
"""

from collections.abc import Callable
from operator import is_
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from noisegraph.core.torch_internals import checkpointing, edit_count, modules_of, own_parameters, special_mode
from noisegraph.graph import Graph
from noisegraph.graph.edges import Hop


class _LayerState(NamedTuple):
    """Everything about a layer that can be compared without reading the values of its parameters.

    Attributes:
        objects: The parameters, and every attribute of its modules except `training`. They are compared by identity.
        states: The address, the number of edits and `requires_grad` of each parameter.
    """

    objects: list[Any]
    weights: list[Tensor]
    states: list[tuple[int, int | None, bool]]

    @staticmethod
    def of(layer: nn.Module) -> "_LayerState":
        objects: list[Any] = []
        weights: list[Tensor] = []
        for module in modules_of(layer):
            objects += (vars(module) | {"training": None}).values()
            weights += [weight for weight in own_parameters(module).values() if weight is not None]
        return _LayerState(
            objects + weights, weights, [(w.data_ptr(), edit_count(w), w.requires_grad) for w in weights]
        )

    def equal(self, other: "_LayerState") -> bool:
        same_objects = len(self.objects) == len(other.objects) and all(map(is_, self.objects, other.objects))
        return same_objects and self.states == other.states and all(edits is not None for _, edits, _ in self.states)


class _CachedResult(NamedTuple):
    """A result with its autograd graph, and what it was computed from.

    Attributes:
        storage: The parameters' memory. Holding it keeps any new tensor from getting the same address.
        copies: The parameters' values at the time.
    """

    value: Tensor
    state: _LayerState
    storage: list[Tensor]
    copies: list[Tensor]


class FirstLayerCache:
    """Keeps the result of a pass without gradient until a pass with gradient, on the same rows, has used it.

    It works only on a CPU. On a GPU, comparing the parameters would make the host wait for longer than it saves.
    """

    def __init__(self) -> None:
        self._trained_on: tuple[Graph, Hop] | None = None
        self._cached: _CachedResult | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Copies start empty, since the result belongs to the original's parameters."""
        return FirstLayerCache, ()

    def applies(self, layer: nn.Module, graph: Graph, hop: Hop) -> bool:
        """Whether this pass covers the rows of the latest training pass, in a mode that allows sharing."""
        if not graph.persistent or graph.device.type != "cpu":
            return False
        if special_mode() or checkpointing():
            return False
        if layer.training and torch.is_grad_enabled() and self._trained_on != (graph, hop):
            self._cached, self._trained_on = None, (graph, hop)
        return self._trained_on == (graph, hop)

    def result(self, layer: nn.Module, compute: Callable[[], Tensor]) -> Tensor:
        """What `compute` gives. It must depend only on the layer's parameters and settings, and on the graph."""
        cached, self._cached, tracking = self._cached, None, torch.is_grad_enabled()
        if cached is None and tracking:
            return compute()
        state = _LayerState.of(layer)
        weights = state.weights
        if any(type(weight) is not nn.Parameter for weight in weights):  # As in `torch.func.functional_call`.
            return compute()
        # Compare the values too, since PyTorch counts neither the steps of fused optimisers nor edits through `.data`.
        if cached is None or not cached.state.equal(state) or not all(map(torch.equal, cached.copies, weights)):
            if tracking:
                return compute()
            with torch.enable_grad():
                value = compute()
            storage = [weight.detach() for weight in weights]
            cached = _CachedResult(value, state, storage, [weight.clone() for weight in storage])
        if tracking:
            return cached.value  # It is not cached again, as its autograd graph serves only one backward pass.
        self._cached = cached
        return cached.value.detach()
