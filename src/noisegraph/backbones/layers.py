"""Per-node building blocks, and the interface of a convolution."""

import math

import torch
from torch import Tensor, nn
from torch.nn.modules.module import _has_any_global_hook

from noisegraph.graph import flops
from noisegraph.graph.edges import Hop
from noisegraph.graph.graph import Graph, Operator
from noisegraph.graph.sparse import Matrix, Sparse, times


def uniform(bound: float, *shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


def glorot(fan_in: int, fan_out: int) -> nn.Parameter:
    return uniform(math.sqrt(6 / (fan_in + fan_out)), fan_in, fan_out)


def project(x: Matrix, weight: Tensor) -> Tensor:
    """x·W for dense or sparse x."""
    if isinstance(x, Sparse):
        count_rows(x.shape[0], weight)
    return times(x, weight)


def count_rows(rows: int, weight: Tensor) -> None:
    """Count the operations of multiplying this many constant rows by `weight`, where no dense product shows them."""
    products = 2 if weight.requires_grad and torch.is_grad_enabled() else 1
    flops.add(products * 2 * rows * weight.numel())


def propagate(operator: Operator, x: Matrix, weight: Tensor) -> Tensor:
    """operator·x·W, aggregating on the narrower side."""
    if isinstance(x, Tensor) and weight.shape[0] <= weight.shape[1]:
        return project(operator @ x, weight)
    return operator @ project(x, weight)


def unweighted(graph: Graph) -> Sparse:
    """The adjacency matrix with 1 for each edge, whatever its weight."""
    return graph.edges.memo(("unweighted", graph.dtype), lambda: graph.edges.matrix(None, graph.dtype))


def modules_of(*roots: nn.Module | None) -> list[nn.Module]:
    """Modules and all that they hold. It is several times faster than `modules()`, and is called in every pass."""
    found = [root for root in roots if root is not None]
    for part in found:
        if part._modules:
            found += [child for child in part._modules.values() if child is not None]
    return found


def is_hooked(*modules: nn.Module) -> bool:
    """Whether a call of one of these modules does more than its class's `forward`."""
    for module in modules:
        hooks = module._forward_hooks or module._forward_pre_hooks
        if hooks or module._backward_hooks or module._backward_pre_hooks or "forward" in vars(module):
            return True
    return bool(_has_any_global_hook())


class Linear(nn.Module):
    """x·W + b, initialised like `nn.Linear`. It also takes sparse x, for which W is stored as in × out."""

    def __init__(self, in_dim: int, out_dim: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = uniform(in_dim**-0.5, in_dim, out_dim)
        self.bias = uniform(in_dim**-0.5, out_dim) if bias else None

    def forward(self, x: Matrix) -> Tensor:
        return self.shifted(project(x, self.weight))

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
