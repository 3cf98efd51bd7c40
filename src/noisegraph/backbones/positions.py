"""Random-walk positional encodings (Dwivedi et al., ICLR 2022, arXiv:2110.07875)."""

from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from noisegraph.graph import Graph
from noisegraph.graph.edges import Edges
from noisegraph.graph.sparse import Sparse, take_rows, to_dense

_CHUNK = 1 << 20  # Entries of a power of T held at a time.
_FEWEST_ROWS = 64
_SPARSE_COST = 50  # A multiplication costs about this many times more if the rows are sparse than if they are dense.


def positions(graph: Graph, steps: int) -> Tensor:
    """N×`steps`: the probability that a walk of 1, 2, … steps returns. A mini-batch uses the whole graph."""
    if graph.origin is not None:
        whole, nodes = graph.origin
        return to_dense(take_rows(positions(whole, steps), nodes))
    edges, dtype = graph.edges, graph.dtype
    return edges.memo(("positions", steps, dtype), lambda: _return_probabilities(edges, steps, dtype).to(graph.device))


def _return_probabilities(edges: Edges, steps: int, dtype: torch.dtype) -> Tensor:
    """The diagonals of the powers of T = D⁻¹A. As (Tᵃ⁺ᵇ)ᵢᵢ = rowᵢ(Tᵃ)·columnᵢ(Tᵇ), half the powers suffice."""
    count, probabilities = edges.num_nodes, torch.empty(edges.num_nodes, steps, dtype=dtype)
    found = probabilities.numpy()
    walks = [_Walk(matrix.astype(found.dtype)) for matrix in _transitions(edges)]
    chunk = max(_FEWEST_ROWS, _CHUNK // max(walk.reach(-(-steps // 2)) for walk in walks))
    identity = scipy.sparse.eye_array(count, dtype=found.dtype, format="csr")
    for start in range(0, count, chunk):
        rows = columns = identity[start : start + chunk]
        for step in range(steps):
            if step % 2 == 0:
                rows = walks[0].advance(rows)
            else:
                columns = rows if len(walks) == 1 else walks[1].advance(columns)
            found[start : start + chunk, step] = (rows * columns).sum(axis=1, dtype=np.float64)
    return probabilities


def _transitions(edges: Edges) -> list[scipy.sparse.csr_array]:
    """T and Tᵀ. On an undirected graph D^−½ A D^−½ stands for both: it is symmetric, with the same diagonals."""
    shape = (edges.num_nodes, edges.num_nodes)
    links = scipy.sparse.csr_array((np.ones(len(edges)), (edges.source, edges.target)), shape=shape)
    shares = scipy.sparse.diags_array(1 / np.maximum(links.sum(axis=1), 1), format="csr")
    if (links != links.T).nnz:
        return [forward := shares @ links, forward.T.tocsr()]
    return [shares.sqrt() @ links @ shares.sqrt()]


class _Walk:
    """Multiplies a few rows by one N×N matrix again and again. They stay sparse for as long as that is faster."""

    def __init__(self, matrix: scipy.sparse.csr_array) -> None:
        self._matrix, self._transposed = matrix, Sparse.from_scipy(matrix.T, torch.device("cpu"))
        self._degrees = np.diff(matrix.indptr)

    def reach(self, steps: int) -> int:
        """A bound on the nodes that any one node reaches within so many steps."""
        links, counts = self._matrix != 0, np.ones(len(self._degrees))
        for _ in range(steps):
            counts = np.minimum(1 + links @ counts, len(counts))
        return int(counts.max())

    def advance(self, rows: Any) -> Any:
        if scipy.sparse.issparse(rows):
            dense_cost = rows.shape[0] * (self._matrix.nnz + rows.shape[1])
            if _SPARSE_COST * self._degrees.take(rows.indices).sum() < dense_cost:
                return rows @ self._matrix
            rows = rows.toarray(order="F")
        return (self._transposed @ torch.from_numpy(rows.T)).numpy().T
