"""The graph convolutional network."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from noisegraph.backbones.layers import Conv, Linear, glorot, propagate
from noisegraph.backbones.stack import PLAIN_KEYS, PLAIN_RULES, Layer, Stack
from noisegraph.core.torch_internals import special_mode
from noisegraph.graph.edges import Hop
from noisegraph.graph.graph import Graph, SelfLoop
from noisegraph.graph.sparse import Matrix, Sparse, take_rows, times

# Shares of the whole graph in a mini-batch from which it is cheaper to multiply all nodes' features by the weights:
_SHARED_FROM = 1 / 16  # once for all the batches of an evaluation,
_UNCOPIED_FROM = 1 / 3  # and at every step, as cutting and transposing sparse rows costs twice their product.
_EDGE_COST = 4  # What a multiply-add along an edge costs, in those of a dense product.


class GCNConv(Conv):
    """D^−½ A D^−½ · x · W + b, with the two products in whichever order is cheaper."""

    linear_in_weights = True

    def __init__(self, in_dim: int, out_dim: int, self_loop: SelfLoop = True, bias: bool = True) -> None:
        super().__init__(in_dim, out_dim)
        self.self_loop = self_loop
        self.weight = glorot(in_dim, out_dim)
        self.bias = nn.Parameter(torch.zeros(out_dim)) if bias else None
        self._kept: tuple[Matrix, Tensor, Tensor] | None = None

    def begin(self, x: Matrix, graph: Graph, hop: Hop) -> Tensor:
        return self._shifted(propagate(graph.propagation(hop, self.self_loop), x, self.weight))

    def on_features(self, graph: Graph, hop: Hop) -> Tensor:
        stored, rows = graph.feature_rows()
        if rows is not None and graph.origin is not None and graph.origin[0].is_constant:
            block = hop.block(graph.normalized(self.self_loop))
            return self._shifted(self._on_rows(block, stored, rows if hop.sources is None else rows.take(hop.sources)))
        if not (graph.persistent and graph.is_constant and isinstance(stored, Tensor)):
            return super().on_features(graph, hop)
        smoothed = graph.memo(("smoothed", self.self_loop), lambda: graph.normalized(self.self_loop) @ stored)
        return self._shifted(times(hop.at_targets(smoothed), self.weight))

    def _on_rows(self, block: Sparse, stored: Matrix, rows: np.ndarray) -> Tensor:
        """block·stored[rows]·W for a mini-batch, if possible without copying those rows.

        The way is chosen from shapes and mode alone, so a result does not depend on what was computed before.
        """
        targets, sources, everyone = block.shape[0], len(rows), stored.shape[0]
        if isinstance(stored, Tensor) and self.in_dim <= self.out_dim:
            return times(block.widened(rows, everyone) @ stored, self.weight)
        # On a GPU, comparing the weights for each batch would make the host wait.
        shares = self.weight.is_cpu and not (self.training or torch.is_grad_enabled() or special_mode())
        if shares and sources > _SHARED_FROM * everyone:
            return block.widened(rows, everyone) @ self._projected(stored)
        if isinstance(stored, Sparse) and sources > _UNCOPIED_FROM * everyone:
            return block.widened(rows, everyone) @ (stored @ self.weight)
        if isinstance(stored, Tensor) and _EDGE_COST * len(block.pattern) < (sources - targets) * self.out_dim:
            return times(block.widened(rows, everyone) @ stored, self.weight)
        return propagate(block, take_rows(stored, rows), self.weight)

    def _projected(self, stored: Matrix) -> Tensor:
        """stored·W, which all the batches of an evaluation share."""
        weight, kept = self.weight, self._kept
        if kept is None or kept[0] is not stored or kept[1].dtype != weight.dtype or not kept[1].equal(weight):
            kept = self._kept = stored, weight.clone(), times(stored, weight)
        return kept[2]

    def __getstate__(self) -> dict[str, Any]:
        """Copies leave out the shared product, and with it the graph's features."""
        return super().__getstate__() | {"_kept": None}

    def _shifted(self, out: Tensor) -> Tensor:
        return out if self.bias is None else out + self.bias


class GCN(
    Stack,
    name="gcn",
    uses_edge_weights=True,
    adds_self_loops=True,
    counts_output_layer=True,
    reads=(*PLAIN_KEYS, "self_loop", "bias"),
):
    """Graph convolutional network (Kipf and Welling, ICLR 2017, arXiv:1609.02907)."""

    rules = PLAIN_RULES

    def build(self, in_dim: int, out_dim: int) -> tuple[Sequence[Layer], Conv | Linear]:
        config = self.config
        return self.plain(
            in_dim,
            out_dim,
            hidden_conv=lambda width: GCNConv(width, config.hidden_channels, config.self_loop, config.bias),
            output_conv=lambda width: GCNConv(width, out_dim, config.self_loop, config.bias),
        )
