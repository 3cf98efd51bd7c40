"""One computation of a network's first layer for an evaluation pass and the next training pass."""

from collections.abc import Callable
from operator import is_
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from noisegraph.core.torch_internals import checkpointing, edit_count, modules_of, own_parameters, special_mode
from noisegraph.graph import Graph
from noisegraph.graph.edges import Hop


class _Inputs(NamedTuple):
    """All about a layer that can be compared without reading the values of its parameters.

    Attributes:
        objects: Every attribute of its modules but their mode, and every parameter.
        states: The address, the number of edits and `requires_grad` of each parameter.
    """

    objects: list[Any]
    weights: list[Tensor]
    states: list[tuple[int, int | None, bool]]

    @staticmethod
    def of(layer: nn.Module) -> "_Inputs":
        objects: list[Any] = []
        weights: list[Tensor] = []
        for module in modules_of(layer):
            objects += (vars(module) | {"training": None}).values()
            weights += [weight for weight in own_parameters(module).values() if weight is not None]
        return _Inputs(objects + weights, weights, [(w.data_ptr(), edit_count(w), w.requires_grad) for w in weights])

    def equal(self, other: "_Inputs") -> bool:
        same_objects = len(self.objects) == len(other.objects) and all(map(is_, self.objects, other.objects))
        return same_objects and self.states == other.states and all(edits is not None for _, edits, _ in self.states)


class _Kept(NamedTuple):
    """A result with its autograd graph, and what it was computed from.

    Attributes:
        storage: The parameters' memory, held so that no other tensor can come to have its address.
    """

    value: Tensor
    inputs: _Inputs
    storage: list[Tensor]
    copies: list[Tensor]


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
        if not graph.persistent or graph.device.type != "cpu":
            return False
        if special_mode() or checkpointing():
            return False
        if layer.training and torch.is_grad_enabled() and self._trained_on != (graph, hop):
            self._kept, self._trained_on = None, (graph, hop)
        return self._trained_on == (graph, hop)

    def result(self, layer: nn.Module, compute: Callable[[], Tensor]) -> Tensor:
        """What `compute` gives. It must depend only on the layer's parameters and settings, and on the graph."""
        kept, self._kept, tracking = self._kept, None, torch.is_grad_enabled()
        if kept is None and tracking:
            return compute()
        inputs = _Inputs.of(layer)
        weights = inputs.weights
        if any(type(weight) is not nn.Parameter for weight in weights):  # They are the result of a computation.
            return compute()
        # Values too, since fused optimisers and edits through `.data` leave the version as it was.
        if kept is None or not kept.inputs.equal(inputs) or not all(map(torch.equal, kept.copies, weights)):
            if tracking:
                return compute()
            with torch.enable_grad():
                value = compute()
            storage = [weight.detach() for weight in weights]
            kept = _Kept(value, inputs, storage, [weight.clone() for weight in storage])
        if tracking:
            return kept.value  # Its autograd graph serves one backward pass.
        self._kept = kept
        return kept.value.detach()
