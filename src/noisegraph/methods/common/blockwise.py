"""Sums over all pairs or rows, a block at a time. They have gradients, yet autograd stores no block."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from noisegraph.graph.dense import tile_matmul

_TILE = 480  # Rows and columns of a tile on a CPU, which then stays in a 1 MB cache from one pass to the next.
_GPU_TILE = 4096
_REGISTER = 16  # Floats.
_ENTRIES = 1 << 19  # In a block of rows.
_FEWEST_ROWS = 128  # With fewer, adding up the gradients of shared tensors would cost more than the blocks.

PairTerm = Callable[[slice, slice], tuple[float, Tensor]]
"""The rows and columns of a tile of x·xᵀ → the sum of its terms, and each term's derivative by its score."""


def pair_sum(x: Tensor, term: PairTerm) -> Tensor:
    """Σ f_ij(x_i·x_j) over all ordered pairs, for terms with f_ij = f_ji."""
    total = 0.0

    def slopes(rows: slice, columns: slice) -> Tensor:
        nonlocal total
        part, derivatives = term(rows, columns)
        total += part if rows == columns else 2 * part
        return derivatives

    with torch.no_grad():
        gradient = 2 * _symmetric_product(slopes, x)
    return KnownGradient.apply(x.new_tensor(total), [gradient], x)


def kernel_sums(x: Tensor) -> Tensor:
    """Σ_{j≠i} exp(x_i·x_j) for each row i. The caller keeps the scores within the range of `exp`."""
    return _KernelSums.apply(x * math.log(2) ** -0.5)


def row_sum(term: Callable[..., Tensor], rows: Sequence[Tensor], shared: Sequence[Tensor], width: int) -> Tensor:
    """`term(*rows, *shared)`, where that is a sum over the rows, so that it can be taken block by block.

    Args:
        rows: Tensors with a row for each summand.
        shared: Tensors that every block reads in full. Any that needs a gradient must be listed, and used.
        width: The number of values that `term` holds for each row.
    """
    count, inputs = len(rows[0]), (*rows, *shared)
    size = max(_FEWEST_ROWS, _ENTRIES // max(1, width))
    if count <= size:
        return term(*inputs)

    tracked = [index for index, tensor in enumerate(inputs) if tensor.requires_grad and torch.is_grad_enabled()]
    gradients, parts = [torch.zeros_like(inputs[index]) for index in tracked], []
    for block in _blocks(count, size):
        places = [block] * len(rows) + [slice(None)] * len(shared)
        pieces = [tensor[place] for tensor, place in zip(inputs, places, strict=True)]
        part = term(*pieces)
        parts.append(part.detach())
        found = torch.autograd.grad(part, [pieces[index] for index in tracked]) if tracked else ()
        for index, gradient, share in zip(tracked, gradients, found, strict=True):
            gradient[places[index]].add_(share)
    return KnownGradient.apply(torch.stack(parts).sum(), gradients, *(inputs[index] for index in tracked))


def _blocks(count: int, size: int) -> list[slice]:
    """As few slices of at most `size` as cover `count` rows, of about equal length in whole vector registers."""
    step = min(size, _REGISTER * math.ceil(count / math.ceil(count / size) / _REGISTER))
    return [slice(start, start + step) for start in range(0, count, step)]


def _tiles(x: Tensor) -> Iterator[tuple[slice, slice]]:
    """The rows and columns of the tiles of x·xᵀ on and above the diagonal."""
    blocks = _blocks(len(x), _TILE if x.is_cpu else _GPU_TILE)
    return ((rows, columns) for index, rows in enumerate(blocks) for columns in blocks[index:])


def _symmetric_product(tile_of: Callable[[slice, slice], Tensor], x: Tensor) -> Tensor:
    """G·x for a symmetric G, of which `tile_of` is asked for each upper tile once."""
    # Products with few rows are faster than those with few columns, so this works on transposed blocks of x.
    blocks = {rows.start: x[rows].T.contiguous() for rows, columns in _tiles(x) if rows == columns}
    sums = {start: torch.zeros_like(block) for start, block in blocks.items()}
    for rows, columns in _tiles(x):
        tile = tile_of(rows, columns)
        sums[columns.start].add_(tile_matmul(blocks[rows.start], tile))
        if rows != columns:
            sums[rows.start].add_(tile_matmul(blocks[columns.start], tile.T))
    return torch.cat([block.T for block in sums.values()])


class KnownGradient(torch.autograd.Function):
    """A scalar whose gradients were worked out along with it."""

    @staticmethod
    def forward(ctx: Any, value: Tensor, gradients: Sequence[Tensor], *inputs: Tensor) -> Tensor:
        ctx.save_for_backward(*gradients)
        return value.clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(grad * gradient for gradient in ctx.saved_tensors)


class _KernelSums(torch.autograd.Function):
    """Σ_{j≠i} 2^(x_i·x_j), since PyTorch's `exp2` is several times faster than its `exp` on a CPU."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        sums = x.new_zeros(len(x))
        for rows, columns in _tiles(x):
            kernel = _kernel(x, rows, columns)
            sums[rows].add_(kernel.sum(1))
            if rows != columns:
                sums[columns].add_(kernel.sum(0))
        return sums

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        (x,), weights = ctx.saved_tensors, grad * math.log(2)

        def slopes(rows: slice, columns: slice) -> Tensor:
            return _kernel(x, rows, columns).mul_(weights[rows, None] + weights[columns])

        return _symmetric_product(slopes, x)


def _kernel(x: Tensor, rows: slice, columns: slice) -> Tensor:
    kernel = tile_matmul(x[rows], x[columns].T).exp2_()
    return kernel.fill_diagonal_(0) if rows == columns else kernel
