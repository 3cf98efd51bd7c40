"""Per-node building blocks, and the interface of a convolution."""

import math

import torch
from torch import Tensor, nn

from noisegraph.core.torch_internals import is_hooked
from noisegraph.graph.edges import Hop
from noisegraph.graph.graph import Graph, Operator
from noisegraph.graph.sparse import Matrix, Sparse, times


def uniform(bound: float, *shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


def glorot(fan_in: int, fan_out: int) -> nn.Parameter:
    return uniform(math.sqrt(6 / (fan_in + fan_out)), fan_in, fan_out)


def propagate(operator: Operator, x: Matrix, weight: Tensor) -> Tensor:
    """operator·x·W, aggregating on the narrower side."""
    if isinstance(x, Tensor) and weight.shape[0] <= weight.shape[1]:
        return times(operator @ x, weight)
    return operator @ times(x, weight)


def unweighted(graph: Graph) -> Sparse:
    """The adjacency matrix with 1 for each edge, whatever its weight."""
    return graph.edges.memo(("unweighted", graph.dtype), lambda: graph.edges.matrix(None, graph.dtype))


class Linear(nn.Module):
    """x·W + b, initialised like `nn.Linear`. It also takes sparse x, for which W is stored as in × out."""

    def __init__(self, in_dim: int, out_dim: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = uniform(in_dim**-0.5, in_dim, out_dim)
        self.bias = uniform(in_dim**-0.5, out_dim) if bias else None

    def forward(self, x: Matrix) -> Tensor:
        return self.shifted(times(x, self.weight))

    def shifted(self, out: Tensor) -> Tensor:
        return out if self.bias is None else out + self.bias


def is_bare_linear(module: nn.Module) -> bool:
    """Whether a layer may multiply by the module's weight itself, in place of calling it."""
    return type(module) is Linear and not is_hooked(module)


def at_targets(linear: nn.Module, x: Matrix, hop: Hop) -> Tensor:
    """A linear map's outputs for a hop's targets, from a row for each of its sources."""
    return linear(hop.narrow(x)) if isinstance(x, Tensor) else hop.narrow(linear(x))


class PairNorm(nn.Module):
    """Centre the columns, then scale so that the mean squared row norm is 1 (Zhao and Akoglu, ICLR 2020)."""

    def forward(self, x: Tensor) -> Tensor:
        if len(x) <= 1:
            return x
        x = x - x.mean(0)
        return x * (x.square().sum() / len(x)).clamp(min=1e-5).rsqrt()


class BatchNorm(nn.BatchNorm1d):
    """Batch norm over the nodes. A lone node, as a sampler may draw, is scaled by the running statistics."""

    def forward(self, x: Tensor) -> Tensor:
        if len(x) > 1:
            return super().forward(x)
        return nn.functional.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias)


def make_norm(name: str, width: int) -> nn.Module | None:
    match name:
        case "layer" | "ln":
            return nn.LayerNorm(width)
        case "batch" | "bn":
            return BatchNorm(width)
        case "pair":
            return PairNorm()
    return None


class Conv(nn.Module):
    """One round of message passing: from a row for each source of a hop to a row for each of its targets.

    A subclass writes `begin`, which must not differ between train and eval mode, since the two may share it.
    If it has dropout or a batch norm, it does the rest in `finish`.

    Attributes:
        linear_in_weights: An edge of weight 0 has no effect, so it need not be taken off the list.
        local: A node's output depends on itself and the nodes that send to it, and on no others.
    """

    linear_in_weights = False
    local = True

    def __init__(self, in_dim: int, out_dim: int) -> None:
        super().__init__()
        self.in_dim, self.out_dim = in_dim, out_dim

    def forward(self, x: Matrix, graph: Graph, hop: Hop) -> Tensor:
        return self.finish(self.begin(x, graph, hop), graph, hop)

    def begin(self, x: Matrix, graph: Graph, hop: Hop) -> Tensor:
        raise NotImplementedError

    def finish(self, begun: Tensor, graph: Graph, hop: Hop) -> Tensor:
        return begun

    def on_features(self, graph: Graph, hop: Hop) -> Tensor:
        """`begin` on the graph's own features, on which it may precompute."""
        return self.begin(hop.at_sources(graph.features), graph, hop)
