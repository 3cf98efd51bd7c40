"""The graph isomorphism network."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from noisegraph.backbones.backbone import Footprint
from noisegraph.backbones.config import ModelConfig
from noisegraph.backbones.layers import Conv, Linear, add_bias, is_bare_linear, unweighted
from noisegraph.backbones.stack import PLAIN_KEYS, PLAIN_RULES, Layer, Stack
from noisegraph.graph import Graph
from noisegraph.graph.dense import Dropout
from noisegraph.graph.edges import Hop
from noisegraph.graph.sparse import Matrix, times, to_dense


class GINConv(Conv):
    """The GIN layer (Xu et al., ICLR 2019).

        x'_i = MLP((1 + ε)·x_i + Σ_j x_j)

    Shapes: S × `in_dim` → T × `out_dim`. If the MLP's first weight matrix makes the rows narrower, it is applied
    before the sum, which gives the same result sooner.
    """

    def __init__(self, in_dim: int, out_dim: int, config: ModelConfig) -> None:
        super().__init__(in_dim, out_dim)
        widths = [in_dim, *[config.hidden_channels] * (config.mlp_layers - 1), out_dim]
        first, *rest = (Linear(*pair) for pair in pairwise(widths))
        self.eps = nn.Parameter(torch.zeros(())) if config.train_eps else None
        self.first = first
        self.rest = nn.Sequential(*(part for linear in rest for part in (nn.ReLU(), Dropout(config.dropout), linear)))

    def begin(self, x: Matrix, graph: Graph, hop: Hop) -> Tensor:
        if not is_bare_linear(self.first) or (isinstance(x, Tensor) and self.in_dim <= self.first.weight.shape[1]):
            return self.first(self._summed(to_dense(x), graph, hop))
        return add_bias(self._summed(times(x, self.first.weight), graph, hop), self.first.bias)

    def finish(self, x: Tensor, graph: Graph, hop: Hop) -> Tensor:
        return self.rest(x)

    def _summed(self, x: Tensor, graph: Graph, hop: Hop) -> Tensor:
        neighbours, own = hop.block(unweighted(graph)) @ x, hop.narrow(x)
        return neighbours + own if self.eps is None else torch.addcmul(neighbours, own, 1 + self.eps)


class GIN(
    Stack, name="gin", counts_output_layer=True, ends_in_linear=True, reads=(*PLAIN_KEYS, "mlp_layers", "train_eps")
):
    """Graph isomorphism network (Xu et al., ICLR 2019, arXiv:1810.00826)."""

    rules = PLAIN_RULES

    @classmethod
    def footprint(cls, config: ModelConfig) -> Footprint:
        return super().footprint(config)._replace(per_node=config.mlp_layers * config.hidden_channels)

    def build(self, in_dim: int, out_dim: int) -> tuple[Sequence[Layer], Conv | Linear]:
        config = self.config
        return self.plain(
            in_dim,
            out_dim,
            hidden_conv=lambda width: GINConv(width, config.hidden_channels, config),
            output_conv=lambda width: GINConv(width, out_dim, config),
        )
