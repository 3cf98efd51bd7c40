"""Plain arrays from the forms in which features and edges arrive."""

from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array, issparse

from noisegraph.core.errors import InputError

MASKS = ("train_mask", "val_mask", "test_mask")


def to_array(value: Any) -> Any:
    """A tensor, dense or sparse, as a NumPy or SciPy array that may share its memory."""
    if not hasattr(value, "detach"):
        return value if issparse(value) else np.asarray(value)
    import torch

    tensor = value.detach().cpu()
    if tensor.dtype == torch.bfloat16:  # NumPy has no such type
        tensor = tensor.float()
    if tensor.layout == torch.strided:
        return tensor.numpy()
    tensor = tensor.to_sparse_coo().coalesce()
    return coo_array((tensor.values().numpy(), tuple(tensor.indices().numpy())), shape=tuple(tensor.shape))


def to_numbers(name: str, value: Any) -> Any:
    """`to_array` for an argument of the user, with an `InputError` that calls it `name` unless it holds numbers."""
    try:
        array = to_array(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array or a tensor of numbers: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be an array or a tensor of numbers, but holds {array.dtype}.")
    return array


def undirected(source: np.ndarray, target: np.ndarray, num_nodes: int, *, self_loops: bool) -> np.ndarray:
    """Each edge once in each direction, as int64 2×E sorted by source and then by target."""
    keep = np.ones(len(source), bool) if self_loops else source != target
    one_way = csr_array((keep, (source, target)), shape=(num_nodes, num_nodes))
    both_ways = (one_way + one_way.T).tocoo()  # the sum drops the entries that are False
    return np.stack([both_ways.row, both_ways.col], dtype=np.int64)
