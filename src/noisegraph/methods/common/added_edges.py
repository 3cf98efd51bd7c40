"""Edges that a method learns, weighted by the inner products of embeddings, and two ways to add them to a graph.

Their weights change in every step. GCN layers only multiply by them, so for those they can stay beside the graph's
own edges as separate terms of the product (`unlisted`). Other layers need all edges in one list (`listed`).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Protocol, Self

import numpy as np
import torch
from torch import Tensor

from noisegraph.backbones import Backbone
from noisegraph.backbones.gcn import GCNConv
from noisegraph.backbones.gcn_modified import NormAndResidual
from noisegraph.backbones.layers import Conv
from noisegraph.backbones.mlp import NodeConv
from noisegraph.backbones.stack import Stack
from noisegraph.graph.edges import Edges, Hop
from noisegraph.graph.graph import Graph, Operator, SelfLoop, inverse_sqrt
from noisegraph.graph.sparse import Sparse


class Added(Operator, Protocol):
    """An N×N matrix whose entry (i, j) weights an edge from j to i. Products are differentiable in the weights."""

    def detach(self) -> Self: ...


@dataclass(frozen=True, eq=False)
class Mirrored:
    """The symmetric matrix H + Hᵀ, for edges that run both ways with one weight.

    Attributes:
        half: H, without gradient, so that all products share its transpose.
        weights: The values of H, with gradient.
    """

    half: Sparse
    weights: Tensor

    def detach(self) -> "Mirrored":
        return Mirrored(self.half, self.half.values)

    def __matmul__(self, x: Tensor) -> Tensor:
        return _MirroredProduct.apply(self.half, self.weights, x)


def only_propagates(net: Backbone) -> bool:
    """Whether all that a backbone does with edges is to multiply by `Graph.propagation`."""
    convs = [part for part in net.modules() if isinstance(part, Conv)]
    return isinstance(net, Stack) and all(type(conv) in (GCNConv, NormAndResidual, NodeConv) for conv in convs)


def unlisted(graph: Graph, added: Added) -> Graph:
    """The graph with more edges, which only a backbone that `only_propagates` sees."""
    received = added @ torch.ones(graph.num_nodes, 1, dtype=graph.dtype, device=graph.device)
    if isinstance(graph, _Unlisted):
        return replace(graph, added=(*graph.added, added), received=graph.received + received)
    own = graph.features, graph.edges, graph.edge_weight
    return _Unlisted(*own, fixed=True, given=graph, added=(added,), received=received)


def listed(graph: Graph, added: Sparse | Mirrored) -> Graph:
    """A weighted graph with more edges appended to its own."""
    assert graph.edge_weight is not None
    own = graph.edges
    if isinstance(added, Sparse):
        edges = _appended(own, [added.pattern.columns], [added.pattern.rows])
        return graph.with_edges(edges, torch.cat([graph.edge_weight, added.values])).for_pass()
    pairs = added.half.pattern
    ends = [pairs.rows, pairs.columns]
    edges = own.latest("with pairs", pairs, lambda: _appended(own, ends, ends[::-1]))
    return graph.with_edges(edges, torch.cat([graph.edge_weight, added.weights, added.weights])).for_pass()


def detached(graph: Graph) -> Graph:
    """The graph with constant weights."""
    if isinstance(graph, _Unlisted):
        given, added = detached(graph.given), tuple(part.detach() for part in graph.added)
        return replace(graph, edge_weight=given.edge_weight, given=given, added=added, received=graph.received.detach())
    weight = graph.edge_weight
    return graph.with_weights(weight.detach()).for_pass() if weight is not None and weight.requires_grad else graph


def full_adjacency(graph: Graph) -> Operator:
    """`Graph.adjacency`, with any unlisted edges."""
    return _Sum([graph.given.adjacency(), *graph.added]) if isinstance(graph, _Unlisted) else graph.adjacency()


def unit_weighted(graph: Graph, edges: Edges) -> Graph:
    """The graph with `edges`, each of weight 1. To attention layers, that is not the same as no weights."""

    def build() -> Graph:
        ones = torch.ones(len(edges), dtype=graph.dtype, device=graph.device)
        return replace(graph.for_pass(), edges=edges, edge_weight=ones)

    return graph.memo(("unit weights", edges), build)


def cutoff(floor: float, dtype: torch.dtype) -> float:
    """The number that a score must exceed to be positive and at least `floor`."""
    return float(torch.tensor(floor, dtype=dtype).nextafter(torch.zeros((), dtype=dtype)))


def prune(scores: Tensor, floor: float) -> Tensor:
    """Scores as edge weights: 0 for those below `floor`."""
    return torch.threshold(scores, cutoff(floor, scores.dtype), 0)


def _appended(own: Edges, sources: list[np.ndarray], targets: list[np.ndarray]) -> Edges:
    source = np.concatenate([own.source, *sources], dtype=sources[0].dtype)
    target = np.concatenate([own.target, *targets], dtype=targets[0].dtype)
    return Edges(source, target, own.num_nodes, own.device)


class _MirroredProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, half: Sparse, weights: Tensor, x: Tensor) -> Tensor:
        ctx.half = half
        ctx.save_for_backward(x)
        return (half @ x).add_(half.T @ x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor | None, Tensor | None]:
        half, (x,), (_, wants_weights, wants_x) = ctx.half, ctx.saved_tensors, ctx.needs_input_grad
        grad_weights = half.pattern.dots(grad, x).add_(half.pattern.dots(x, grad)) if wants_weights else None
        return None, grad_weights, (half @ grad).add_(half.T @ grad) if wants_x else None


@dataclass(frozen=True, eq=False)
class _Sum:
    """A sum of matrices that is never formed."""

    terms: Sequence[Operator]

    def __matmul__(self, x: Tensor) -> Tensor:
        return reduce(Tensor.add_, (term @ x for term in self.terms))


@dataclass(frozen=True, eq=False)
class _Propagation:
    """The targets' rows of D^−½ A D^−½. It scales the rows of x, which are fewer than the edges."""

    adjacency: Operator
    scale: Tensor
    hop: Hop

    def __matmul__(self, x: Tensor) -> Tensor:
        return self.hop.narrow(self.scale * (self.adjacency @ (self.scale * x)))


@dataclass(frozen=True, eq=False)
class _Unlisted(Graph):
    """`given` plus the `added` edges, whose weights into each node sum to `received` (N×1)."""

    given: Graph = field(kw_only=True)
    added: tuple[Added, ...] = field(kw_only=True)
    received: Tensor = field(kw_only=True)

    def hops(self, nodes: Tensor | None, depth: int) -> list[Hop]:
        """The list does not tell which nodes an output depends on, so only the last layer leaves rows out."""
        last = self.edges.all_nodes if nodes is None else Hop(None, nodes.numpy(force=True))
        return [*[self.edges.all_nodes] * (depth - 1), last]

    def propagation(self, hop: Hop, self_loop: SelfLoop) -> Operator:
        own = self.given.derive(("looped", self_loop), lambda: self.given.looped(self_loop))
        scale = self.derive(("scale", self_loop), lambda: inverse_sqrt(own.row_sums()[:, None] + self.received))
        return _Propagation(_Sum([own, *self.added]), scale, hop)
