"""Graph attention networks. An edge's weight shifts its score and does not scale its message."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from noisegraph.backbones.backbone import Footprint
from noisegraph.backbones.config import ModelConfig
from noisegraph.backbones.layers import Conv, Linear, add_bias, at_targets, glorot, uniform
from noisegraph.backbones.stack import PLAIN_KEYS, PLAIN_RULES, Layer, Stack
from noisegraph.core.rules import Fact, Rule, refuse
from noisegraph.graph import Graph
from noisegraph.graph.dense import Dropout
from noisegraph.graph.edge_attention import NEGATIVE_SLOPE, Incidence, aggregate_heads, attention_edges, dynamic_scores
from noisegraph.graph.edges import Hop
from noisegraph.graph.sparse import Matrix, times

HEADS_DIVIDE_WIDTH = refuse(
    "model.hidden_channels is {model.hidden_channels}, which {model.name} cannot share equally among "
    "{model.heads} heads. Choose a multiple of model.heads.",
    ("model.hidden_channels", "not divisible by", Fact("model.heads")),
)


def _head_vectors(heads: int, width: int) -> nn.Parameter:
    """A Glorot-initialised vector for each head. With a third axis, code that looks for weight matrices skips it."""
    return uniform((6 / (heads + width)) ** 0.5, heads, width, 1)


class GATConv(Conv):
    """The GAT layer (Veličković et al., ICLR 2018). Each head computes, with z = x·W:

        α_ij = softmax_j LeakyReLU(a_target·z_i + a_source·z_j + a_edge·(w_ij·m))
        x'_i = Σ_j dropout(α_ij)·z_j + b

    Shapes: S × `in_dim` → T × (`heads`·`width`), or T × `width` if the heads are averaged.

    Args:
        width: The number of columns of each head.
        average: Average the heads instead of concatenating them.
        bare: Leave out the bias and the term of the edge weights.
    """

    def __init__(
        self,
        in_dim: int,
        width: int,
        heads: int,
        *,
        average: bool = False,
        self_loop: bool = False,
        dropout: float = 0,
        bare: bool = False,
    ) -> None:
        super().__init__(in_dim, width if average else heads * width)
        self.heads, self.average, self.self_loop = heads, average, self_loop
        self.weight = glorot(in_dim, heads * width)
        self.of_target, self.of_source = _head_vectors(heads, width), _head_vectors(heads, width)
        self.of_edge = None if bare else _head_vectors(heads, width)
        self.edge_map = None if bare else glorot(1, heads * width)
        self.bias = None if bare else nn.Parameter(torch.zeros(self.out_dim))
        self.dropout = Dropout(dropout)

    def begin(self, x: Matrix, graph: Graph, hop: Hop) -> Tensor:
        return times(x, self.weight).unflatten(1, (self.heads, -1)).transpose(0, 1).contiguous()

    def finish(self, x: Tensor, graph: Graph, hop: Hop) -> Tensor:
        edges = attention_edges(graph, hop, self.self_loop)
        incidence = Incidence.of(edges.pattern)
        as_target, as_source = (x @ torch.cat([self.of_target, self.of_source], dim=2)).permute(2, 1, 0)
        scores = incidence.ends @ torch.cat([hop.narrow(as_target), as_source])
        if graph.edge_weight is not None and self.of_edge is not None and self.edge_map is not None:
            gains = (self.of_edge * self.edge_map.view_as(self.of_edge)).sum((1, 2))
            scores = torch.addr(scores, edges.values, gains)
        attention = self.dropout(incidence.softmax(F.leaky_relu_(scores, NEGATIVE_SLOPE)))
        return add_bias(aggregate_heads(edges.pattern, attention, x, self.average), self.bias)


class GATv2Conv(Conv):
    """The GATv2 layer (Brody et al., ICLR 2022). Each head computes, with l = x·W_l + b_l and r = x·W_r + b_r:

        α_ij = softmax_j a·LeakyReLU(r_i + l_j + w_ij·m)
        x'_i = Σ_j dropout(α_ij)·l_j + b

    Shapes: S × `in_dim` → T × (`heads`·`width`).
    """

    def __init__(self, in_dim: int, width: int, heads: int, self_loop: bool, dropout: float) -> None:
        super().__init__(in_dim, heads * width)
        self.heads, self.self_loop = heads, self_loop
        self.left, self.right = Linear(in_dim, self.out_dim), Linear(in_dim, self.out_dim)
        self.left.weight, self.right.weight = glorot(in_dim, self.out_dim), glorot(in_dim, self.out_dim)
        self.vectors, self.edge_map = _head_vectors(heads, width), glorot(1, self.out_dim)
        self.bias = nn.Parameter(torch.zeros(self.out_dim))
        self.dropout = Dropout(dropout)

    def begin(self, x: Matrix, graph: Graph, hop: Hop) -> Tensor:
        """The targets' r, stacked on the sources' l."""
        return torch.cat([at_targets(self.right, x, hop), self.left(x)])

    def finish(self, x: Tensor, graph: Graph, hop: Hop) -> Tensor:
        edges = attention_edges(graph, hop, self.self_loop)
        incidence = Incidence.of(edges.pattern)
        shifts = (None, None) if graph.edge_weight is None else (edges.values, self.edge_map[0])
        scores = dynamic_scores(incidence, x, torch.block_diag(*self.vectors), *shifts)
        messages = x[edges.shape[0] :].unflatten(1, (self.heads, -1)).transpose(0, 1)
        attention = self.dropout(incidence.softmax(scores))
        return aggregate_heads(edges.pattern, attention, messages, average=False) + self.bias


class _AttentionStack(
    Stack,
    uses_edge_weights=True,
    adds_self_loops=True,
    counts_output_layer=True,
    reads=(*PLAIN_KEYS, "self_loop", "heads"),
):
    """What GAT and GATv2 share: hidden layers with `heads` heads and ELU, and an output layer with one head."""

    rules: ClassVar[Sequence[Rule]] = (
        *PLAIN_RULES,
        refuse(
            "model.self_loop is always, which only GCN layers offer. Choose true or false for {model.name}.",
            ("model.self_loop", "==", "always"),
        ),
    )

    @classmethod
    def footprint(cls, config: ModelConfig) -> Footprint:
        width = cls.projections(config) * config.hidden_channels
        return Footprint(super().footprint(config).layers, width, width, per_edge=2 * config.heads, index_bytes=250)

    @staticmethod
    def projections(config: ModelConfig) -> int:
        """How many times `hidden_channels` columns a layer projects its input to."""
        raise NotImplementedError

    def conv(self, in_dim: int, channels: int, heads: int) -> Conv:
        raise NotImplementedError

    def build(self, in_dim: int, out_dim: int) -> tuple[Sequence[Layer], Conv | Linear]:
        return self.plain(
            in_dim,
            out_dim,
            hidden_conv=lambda width: self.conv(width, self.config.hidden_channels, self.config.heads),
            output_conv=lambda width: self.conv(width, out_dim, 1),
            activation=F.elu,
        )


class GAT(_AttentionStack, name="gat"):
    """Graph attention network (Veličković et al., ICLR 2018, arXiv:1710.10903).

    Each head has `hidden_channels` columns. Heads are concatenated, or with jumping knowledge averaged.
    """

    @staticmethod
    def projections(config: ModelConfig) -> int:
        return config.heads

    def conv(self, in_dim: int, channels: int, heads: int) -> Conv:
        average, self_loop = self.jk != "none", bool(self.config.self_loop)
        return GATConv(in_dim, channels, heads, average=average, self_loop=self_loop, dropout=self.config.dropout)


class GATv2(_AttentionStack, name="gatv2", heads_divide_width=True):
    """Graph attention network with dynamic attention (Brody et al., ICLR 2022, arXiv:2105.14491).

    The heads share `hidden_channels` columns among them.
    """

    rules = (*_AttentionStack.rules, HEADS_DIVIDE_WIDTH)

    @staticmethod
    def projections(config: ModelConfig) -> int:
        return 2

    def conv(self, in_dim: int, channels: int, heads: int) -> Conv:
        return GATv2Conv(in_dim, channels // heads, heads, bool(self.config.self_loop), self.config.dropout)
