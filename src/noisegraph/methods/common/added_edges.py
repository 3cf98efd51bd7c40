"""Adding edges with learnt weights to a graph, as NRGNN and RTGNN do in every step.

There are two ways to do it. `add_explicit_edges` appends them to the graph's edge list, which works with every
backbone. `add_implicit_edges` leaves the list alone, and computes a product with the adjacency matrix as A·x + B·x,
where B holds the added edges. That saves sorting and normalising a new list in each step, and B need not be stored at
all. But it works only for backbones that use the edges in no other way than through this product, such as a GCN.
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


class AddedEdges(Operator, Protocol):
    """An N×N matrix whose entry (i, j) is the weight of an edge from j to i. Gradients flow into the weights."""

    def detach(self) -> Self: ...


@dataclass(frozen=True, eq=False)
class SymmetricEdges:
    """The symmetric matrix H + Hᵀ, for edges that run both ways with one weight.

    Attributes:
        half: H with constant values, so that its transpose is computed once and reused by every product.
        weights: The same values, as the tensor that receives the gradient.
    """

    half: Sparse
    weights: Tensor

    def detach(self) -> "SymmetricEdges":
        return SymmetricEdges(self.half, self.half.values)

    def __matmul__(self, x: Tensor) -> Tensor:
        return _SymmetricProduct.apply(self.half, self.weights, x)


def supports_implicit_edges(net: Backbone) -> bool:
    """Whether a backbone uses the edges only by multiplying with `Graph.propagation`."""
    convs = [part for part in net.modules() if isinstance(part, Conv)]
    return isinstance(net, Stack) and all(type(conv) in (GCNConv, NormAndResidual, NodeConv) for conv in convs)


def add_implicit_edges(graph: Graph, added: AddedEdges) -> Graph:
    """The graph plus edges that are not in its edge list. Only a backbone that `supports_implicit_edges` sees them."""
    added_degrees = added @ torch.ones(graph.num_nodes, 1, dtype=graph.dtype, device=graph.device)
    if isinstance(graph, _ImplicitGraph):
        return replace(graph, added=(*graph.added, added), added_degrees=graph.added_degrees + added_degrees)
    own = graph.features, graph.edges, graph.edge_weight
    return _ImplicitGraph(*own, fixed=True, given=graph, added=(added,), added_degrees=added_degrees)


def add_explicit_edges(graph: Graph, added: Sparse | SymmetricEdges) -> Graph:
    """The graph, which must have weights, with the added edges appended to its edge list."""
    assert graph.edge_weight is not None
    own = graph.edges
    if isinstance(added, Sparse):
        edges = _appended(own, [added.pattern.columns], [added.pattern.rows])
        return graph.with_edges(edges, torch.cat([graph.edge_weight, added.values])).for_pass()
    pairs = added.half.pattern
    ends = [pairs.rows, pairs.columns]
    edges = own.latest("with pairs", pairs, lambda: _appended(own, ends, ends[::-1]))
    return graph.with_edges(edges, torch.cat([graph.edge_weight, added.weights, added.weights])).for_pass()


def detach_weights(graph: Graph) -> Graph:
    """The same graph with no gradient flowing into any of its weights."""
    if isinstance(graph, _ImplicitGraph):
        given, added = detach_weights(graph.given), tuple(part.detach() for part in graph.added)
        return replace(
            graph, edge_weight=given.edge_weight, given=given, added=added, added_degrees=graph.added_degrees.detach()
        )
    weight = graph.edge_weight
    return graph.with_weights(weight.detach()).for_pass() if weight is not None and weight.requires_grad else graph


def full_adjacency(graph: Graph) -> Operator:
    """`Graph.adjacency`, including any implicit edges."""
    return _Sum([graph.given.adjacency(), *graph.added]) if isinstance(graph, _ImplicitGraph) else graph.adjacency()


def with_unit_weights(graph: Graph, edges: Edges) -> Graph:
    """The graph with `edges`, each of weight 1. Attention layers treat this differently from having no weights."""

    def build() -> Graph:
        ones = torch.ones(len(edges), dtype=graph.dtype, device=graph.device)
        return replace(graph.for_pass(), edges=edges, edge_weight=ones)

    return graph.memo(("unit weights", edges), build)


def cutoff(threshold: float, dtype: torch.dtype) -> float:
    """The number c for which `score > c` means that a score is positive and at least `threshold`."""
    return float(torch.tensor(threshold, dtype=dtype).nextafter(torch.zeros((), dtype=dtype)))


def prune(scores: Tensor, threshold: float) -> Tensor:
    """Turn scores into edge weights, by setting those below `threshold` to 0."""
    return torch.threshold(scores, cutoff(threshold, scores.dtype), 0)


def _appended(own: Edges, sources: list[np.ndarray], targets: list[np.ndarray]) -> Edges:
    source = np.concatenate([own.source, *sources], dtype=sources[0].dtype)
    target = np.concatenate([own.target, *targets], dtype=targets[0].dtype)
    return Edges(source, target, own.num_nodes, own.device)


class _SymmetricProduct(torch.autograd.Function):
    """(H + Hᵀ)·x. Plain autograd would reorder the weights for Hᵀ in every product, and again for its gradient."""

    @staticmethod
    def forward(ctx: Any, half: Sparse, weights: Tensor, x: Tensor) -> Tensor:
        ctx.half = half
        ctx.save_for_backward(weights, x)
        return (half @ x).add_(half.T @ x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor | None, Tensor | None]:
        half, (weights, x), (_, wants_weights, wants_x) = ctx.half, ctx.saved_tensors, ctx.needs_input_grad
        grad_weights = half.pattern.dots(grad, x) + half.pattern.dots(x, grad) if wants_weights else None
        return None, grad_weights, SymmetricEdges(half, weights) @ grad if wants_x else None


@dataclass(frozen=True, eq=False)
class _Sum:
    """A sum of matrices, which multiplies by each term in turn and so never stores the sum."""

    terms: Sequence[Operator]

    def __matmul__(self, x: Tensor) -> Tensor:
        return reduce(Tensor.add_, (term @ x for term in self.terms))


@dataclass(frozen=True, eq=False)
class _Propagation:
    """The rows of D^−½ A D^−½ that a hop needs. It applies D^−½ to the nodes' rows, not to each edge's weight."""

    adjacency: Operator
    scale: Tensor
    hop: Hop

    def __matmul__(self, x: Tensor) -> Tensor:
        return self.hop.narrow(self.scale * (self.adjacency @ (self.scale * x)))


@dataclass(frozen=True, eq=False)
class _ImplicitGraph(Graph):
    """A graph with implicit edges.

    Attributes:
        given: The graph without them.
        added: The matrices that hold them.
        added_degrees: The sum of their weights into each node, N×1.
    """

    given: Graph = field(kw_only=True)
    added: tuple[AddedEdges, ...] = field(kw_only=True)
    added_degrees: Tensor = field(kw_only=True)

    def hops(self, nodes: Tensor | None, depth: int) -> list[Hop]:
        """Compute all rows in every layer but the last, since the edge list does not show a node's receptive field."""
        last = self.edges.all_nodes if nodes is None else Hop(None, nodes.numpy(force=True))
        return [*[self.edges.all_nodes] * (depth - 1), last]

    def propagation(self, hop: Hop, self_loop: SelfLoop) -> Operator:
        own = self.given.derive(("looped", self_loop), lambda: self.given.looped(self_loop))
        scale = self.derive(("scale", self_loop), lambda: inverse_sqrt(own.row_sums()[:, None] + self.added_degrees))
        return _Propagation(_Sum([own, *self.added]), scale, hop)
