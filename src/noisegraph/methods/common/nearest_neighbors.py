"""An exact search for the most similar rows that never holds all the similarities."""

import math

import numpy as np
import torch
from torch import Tensor

from noisegraph.graph.sparse import Matrix, take_rows, times, to_dense, values_of

_QUERIES = 256  # In one block.
_ENTRIES = 1 << 24  # The most similarities in one block.
_SMALLEST_GROUP = 4  # Smaller groups rule out too few keys to pay for a second selection.


@torch.no_grad()
def nearest(rows: Matrix, queries: np.ndarray, keys: np.ndarray, k: int) -> tuple[Tensor, Tensor]:
    """For each query row, the `k` key rows with the largest inner product. Ties go to the earlier key.

    Time grows with the number of queries times the stored entries of the keys, and memory with their sum.

    Args:
        queries, keys: Distinct row numbers.

    Returns:
        Row numbers and inner products, both queries × min(k, keys), in the order of `keys`. A row's product
        with itself counts as −∞, so it is among its own results only when there are no other keys left.
    """
    k, count = min(k, len(keys)), len(keys)
    stored = values_of(rows)
    places = torch.empty(len(queries), k, dtype=torch.int64, device=stored.device)
    products = stored.new_empty(places.shape)
    if not places.numel():
        return places, products

    group = size if (size := math.isqrt(count // k)) >= _SMALLEST_GROUP else 1
    padded = take_rows(rows, np.pad(keys, (0, -count % group), "edge"))
    own_place = np.full(rows.shape[0], -1)
    own_place[keys] = np.arange(count)
    step = max(1, min(_QUERIES, _ENTRIES // max(count, rows.shape[1])))
    for start in range(0, len(queries), step):
        block = queries[start : start + step]
        columns = to_dense(take_rows(rows, block)).T
        scores = times(padded, columns)
        among_keys = np.flatnonzero(own_place[block] >= 0)
        scores[own_place[block[among_keys]], among_keys] = scores[count:] = -math.inf
        places[start : start + step], products[start : start + step] = _largest_in_columns(scores, k, group)
    return torch.from_numpy(keys).to(places)[places], products


def _largest_in_columns(scores: Tensor, k: int, group: int) -> tuple[Tensor, Tensor]:
    """The places and values of each column's k largest, as rows.

    They lie in the k groups of adjacent entries with the largest maxima, and maxima are far cheaper than selection.
    """
    groups = _largest(scores.unflatten(0, (-1, group)).amax(1).T.contiguous(), k)
    places = (groups[:, :, None] * group + torch.arange(group, device=scores.device)).flatten(1)
    values = scores.T.gather(1, places)
    if group == 1:
        return places, values
    best = _largest(values, k)
    return places.gather(1, best), values.gather(1, best)


def _largest(scores: Tensor, k: int) -> Tensor:
    """The places of each row's k largest, in ascending order. Unlike `topk`, it gives a tie to the earlier one.

    It runs on the host, since NumPy selects with vector instructions, several times as fast as PyTorch.
    """
    table = scores.numpy(force=True)
    count, width = table.shape
    least = np.partition(table, -k)[:, -k]
    cells = np.flatnonzero(~(table < least[:, None]))  # Unlike >=, this finds k in a row with NaN too.
    if len(cells) > k * count:
        rows = cells // width
        ties = ~(table.take(cells) > least.take(rows))
        # Each row loses as many of its last ties as it has too many cells.
        sizes, ties_so_far = np.bincount(rows), ties.cumsum()
        last_kept = ties_so_far.take(sizes.cumsum() - 1) - (sizes - k)
        cells = cells[~ties | (ties_so_far <= last_kept.take(rows))]
    return torch.from_numpy(cells.reshape(count, k) - width * np.arange(count)[:, None]).to(scores.device)
