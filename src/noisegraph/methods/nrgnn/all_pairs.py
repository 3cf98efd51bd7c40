"""Edges from every node of one set to every node of another, weighted by the inner products of embeddings.

They number senders × receivers, so they are kept as a dense block B that is computed a few rows at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from noisegraph.graph import flops
from noisegraph.graph.dense import matmul
from noisegraph.graph.sparse import Pattern, Sparse
from noisegraph.methods.common.added_edges import cutoff

_SLAB = 1 << 20  # Entries computed at once.
_FEWEST_ROWS = 128
_KEPT = 1 << 25  # Entries kept between products. Any further ones are computed again for each.


@dataclass(frozen=True, eq=False)
class Block:
    """B[k, u] = z_k·z_u for each receiver k and sender u ≠ k, or 0 if that is below `floor`.

    Attributes:
        senders: Ascending node ids.
        receivers: Some of the senders, also ascending.
    """

    z: Tensor
    senders: Tensor
    receivers: Tensor
    floor: float
    _kept: dict[int, Tensor] = field(default_factory=dict)

    def detach(self) -> "Block":
        """The same block without gradient. It shares the rows that are kept."""
        return replace(self, z=self.z.detach())

    def slabs(self) -> Iterator[tuple[slice, Tensor]]:
        """Consecutive rows of B, without gradient."""
        for rows in self._rows():
            if (slab := self._kept.get(rows.start)) is None:
                slab = torch.threshold_(self._scores(rows), cutoff(self.floor, self.z.dtype), 0)
            if rows.stop * len(self.senders) <= _KEPT:
                self._kept[rows.start] = slab
            yield rows, slab

    def __matmul__(self, x: Tensor) -> Tensor:
        """B·x with a row for every node on both sides, differentiable in x and z."""
        received = _Product.apply(self._constant, self._factors, self._handle, x.index_select(0, self.senders))
        return torch.zeros_like(x).index_copy_(0, self.receivers, received)

    def survivors(self, most: float) -> Sparse | None:
        """B as a sparse N×N matrix that is differentiable in z, or None if it has more than `most` entries."""
        senders, receivers = (nodes.numpy(force=True).astype(np.int32) for nodes in (self.senders, self.receivers))
        least, size = cutoff(self.floor, self.z.dtype), len(self.z)
        counts, sources = np.zeros(size + 1, dtype=np.int64), [senders[:0]]
        for rows in self._rows():
            scores = self._scores(rows)
            live = (scores.amax(1) > least).nonzero()[:, 0]
            survives = scores.index_select(0, live).numpy(force=True) > least
            if (most := most - np.count_nonzero(survives)) < 0:
                return None
            cells, row_starts = np.flatnonzero(survives), np.arange(len(live) + 1) * len(senders)
            found = counts[receivers[rows][live.numpy(force=True)] + 1] = np.diff(cells.searchsorted(row_starts))
            sources.append(senders.take(cells - row_starts[:-1].repeat(found)))
        pattern = Pattern(counts.cumsum(), np.concatenate(sources), size, self.z.device)
        return Sparse(pattern, pattern.dots(self.z, self.z))

    @cached_property
    def ends(self) -> tuple[Tensor, Tensor]:
        """The embeddings of the receivers and of the senders, without gradient."""
        return self.z.detach()[self.receivers], self.z.detach()[self.senders]

    def _rows(self) -> list[slice]:
        step = max(_FEWEST_ROWS, _SLAB // max(1, len(self.senders)))
        return [slice(start, start + step) for start in range(0, len(self.receivers), step)]

    @flops.uncounted()
    def _scores(self, rows: slice) -> Tensor:
        receiving, sending = self.ends
        own_places = torch.searchsorted(self.senders, self.receivers[rows])
        return matmul(receiving[rows], sending.T).scatter_(1, own_places[:, None], 0)

    @cached_property
    def _constant(self) -> "Block":
        # What autograd holds must not lead back to `_handle`, or the kept rows would outlive the step.
        return self.detach()

    @cached_property
    def _factors(self) -> list[tuple[Tensor, Tensor]]:
        return []

    @cached_property
    def _handle(self) -> Tensor:
        with torch.enable_grad():
            return _Scores.apply(self._constant, self._factors, self.z)


class _Scores(torch.autograd.Function):
    """Stands for B in the autograd graph, as a scalar.

    The gradient of B is Σ G·xᵀ over its products, and as large as B. So each product leaves its two factors in a
    list, and this node, which runs after them all, carries the sum on to z in one pass over the rows.
    """

    @staticmethod
    def forward(ctx: Any, block: Block, factors: list[tuple[Tensor, Tensor]], z: Tensor) -> Tensor:
        ctx.block, ctx.factors = block, factors
        return z.new_zeros(())

    @staticmethod
    @flops.uncounted()
    def backward(ctx: Any, _: Tensor) -> tuple[None, None, Tensor]:
        block: Block = ctx.block
        left, right = (torch.cat(side, dim=1) for side in zip(*ctx.factors, strict=True))
        ctx.factors.clear()
        receiving, sending = block.ends
        grad, grad_sending = torch.zeros_like(block.z), torch.zeros_like(sending)
        for rows, slab in block.slabs():
            grad_slab = matmul(left[rows], right.T)
            torch.ops.aten.threshold_backward(grad_slab, slab, 0, grad_input=grad_slab)
            grad[block.receivers[rows]] = matmul(grad_slab, sending)
            grad_sending += matmul(grad_slab.T, receiving[rows])
        return None, None, grad.index_add_(0, block.senders, grad_sending)


class _Product(torch.autograd.Function):
    @staticmethod
    @flops.uncounted()
    def forward(ctx: Any, block: Block, factors: list[tuple[Tensor, Tensor]], handle: Tensor, x: Tensor) -> Tensor:
        ctx.block, ctx.factors = block, factors
        ctx.save_for_backward(x)
        return torch.cat([matmul(slab, x) for _, slab in block.slabs()])

    @staticmethod
    @flops.uncounted()
    def backward(ctx: Any, grad: Tensor) -> tuple[None, None, Tensor | None, Tensor | None]:
        (x,), (*_, wants_scores, wants_x) = ctx.saved_tensors, ctx.needs_input_grad
        if wants_scores:
            ctx.factors.append((grad, x))
        parts = (matmul(slab.T, grad[rows]) for rows, slab in ctx.block.slabs())
        grad_x = reduce(Tensor.add_, parts) if wants_x else None
        return None, None, grad.new_zeros(()) if wants_scores else None, grad_x
