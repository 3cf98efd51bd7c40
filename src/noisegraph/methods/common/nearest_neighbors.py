"""Exact k-nearest-neighbour search by inner product, one block of queries at a time so that memory stays linear."""

import math

import numpy as np
import torch
from torch import Tensor

from noisegraph.graph.sparse import Matrix, take_rows, times, to_dense, values_of

_QUERIES = 256  # The most queries in one block.
_ENTRIES = 1 << 24  # The most similarities in one block.
_SMALLEST_GROUP = 4  # With smaller groups, `_largest_in_columns` is faster without grouping.


@torch.no_grad()
def nearest(rows: Matrix, queries: np.ndarray, keys: np.ndarray, k: int) -> tuple[Tensor, Tensor]:
    """For each query row, the `k` key rows with the largest inner product. Ties go to the earlier key.

    Time grows with the number of queries times the stored entries of the keys, and memory with their sum.

    Args:
        queries, keys: Row numbers. Neither may list a row twice.

    Returns:
        The row numbers and inner products of the results. Both have min(k, len(keys)) columns, which follow the
        order of `keys`. A row's product with itself counts as −∞, so it finds itself only if k covers all the keys.
    """
    k, count = min(k, len(keys)), len(keys)
    stored = values_of(rows)
    indices = torch.empty(len(queries), k, dtype=torch.int64, device=stored.device)
    products = stored.new_empty(indices.shape)
    if not indices.numel():
        return indices, products

    group = size if (size := math.isqrt(count // k)) >= _SMALLEST_GROUP else 1
    padded = take_rows(rows, np.pad(keys, (0, -count % group), "edge"))
    key_index = np.full(rows.shape[0], -1)
    key_index[keys] = np.arange(count)
    step = max(1, min(_QUERIES, _ENTRIES // max(count, rows.shape[1])))
    for start in range(0, len(queries), step):
        block = queries[start : start + step]
        columns = to_dense(take_rows(rows, block)).T
        scores = times(padded, columns)
        among_keys = np.flatnonzero(key_index[block] >= 0)
        # Exclude each query's own row, and the padding that fills the last group.
        scores[key_index[block[among_keys]], among_keys] = scores[count:] = -math.inf
        indices[start : start + step], products[start : start + step] = _largest_in_columns(scores, k, group)
    return torch.from_numpy(keys).to(indices)[indices], products


def _largest_in_columns(scores: Tensor, k: int, group: int) -> tuple[Tensor, Tensor]:
    """The indices and values of the k largest entries in each column, with one row of results for each column.

    A column is cut into groups of `group` adjacent entries. Its k largest entries lie in the k groups with the largest
    maxima, so only those groups are searched. Taking maxima is much faster than selecting from the whole column.
    """
    groups = _largest(scores.unflatten(0, (-1, group)).amax(1).T.contiguous(), k)
    indices = (groups[:, :, None] * group + torch.arange(group, device=scores.device)).flatten(1)
    values = scores.T.gather(1, indices)
    if group == 1:
        return indices, values
    best = _largest(values, k)
    return indices.gather(1, best), values.gather(1, best)


def _largest(scores: Tensor, k: int) -> Tensor:
    """The indices of the k largest entries in each row, ascending. Unlike in `topk`, a tie goes to the earlier entry.

    It runs on the CPU, where NumPy's vectorised `partition` is several times faster than PyTorch's selection.
    """
    table = scores.numpy(force=True)
    count, width = table.shape
    kth = np.partition(table, -k)[:, -k]
    cells = np.flatnonzero(~(table < kth[:, None]))  # Unlike >=, this keeps NaN, so every row has k or more.
    if len(cells) > k * count:
        rows = cells // width
        ties = ~(table.take(cells) > kth.take(rows))
        # Ties with the k-th value gave some rows more than k cells. Drop the last ties of each such row.
        sizes, ties_so_far = np.bincount(rows), ties.cumsum()
        last_kept = ties_so_far.take(sizes.cumsum() - 1) - (sizes - k)
        cells = cells[~ties | (ties_so_far <= last_kept.take(rows))]
    return torch.from_numpy(cells.reshape(count, k) - width * np.arange(count)[:, None]).to(scores.device)
