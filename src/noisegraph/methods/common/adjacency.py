"""Spreading labels and predictions along the edges of a graph."""

import numpy as np
import torch
from torch import Tensor

from noisegraph.graph.graph import Graph, inverse_sqrt
from noisegraph.graph.sparse import Pattern, Sparse

_LEAST_MASS = 1e-8


def links(graph: Graph) -> Sparse:
    """A[i, j] = 1 if an edge leads from i to j, however often it is listed. No loops are added."""

    def build() -> Sparse:
        matrix = Sparse.from_scipy(graph.edges.boolean_matrix(), graph.device)
        return matrix.with_values(matrix.values.to(graph.dtype))

    return graph.memo("links", build)


def mean_links(graph: Graph) -> Sparse:
    """D⁻¹A. The row of a node without links stays zero."""
    adjacency = links(graph)
    return graph.memo("mean links", lambda: adjacency.scaled(1 / adjacency.row_sums()))


def symmetric_links(graph: Graph) -> Sparse:
    """D^−½ A D^−½, with the row sums of A on the left and its column sums on the right."""
    adjacency = links(graph)
    return graph.memo(
        "symmetric links",
        lambda: adjacency.scaled(inverse_sqrt(adjacency.row_sums()), inverse_sqrt(adjacency.T.row_sums())),
    )


def diffuse(matrix: Sparse, scores: Tensor, keep: float, rounds: int) -> Tensor:
    """Repeat Q ← keep·Q + (1 − keep)·matrix·Q on the N×C scores."""
    for _ in range(rounds):
        scores = torch.lerp(matrix @ scores, scores, keep)
    return scores


def spread(matrix: Sparse, seeds: Tensor, labels: Tensor, num_classes: int, rounds: int, nodes: Tensor) -> Tensor:
    """The class distributions of `nodes` after label propagation from `seeds`; zero where no label arrives.

    Q starts one-hot on the seeds and zero elsewhere. A round takes Q ← matrix·Q, divides each row by
    max(its sum, 1e-8), and resets the seeds.
    """
    matrix, place = _merge_seeds(matrix, seeds.numpy(force=True), labels.numpy(force=True), num_classes)
    # A last column carries each row's sum through the product, as summing short rows is slow.
    q = matrix.values.new_zeros(matrix.shape[0], num_classes + 1)
    q[-num_classes:].fill_diagonal_(1)[:, -1] = 1
    settled = False
    for _ in range(rounds):
        previous, q = q, matrix @ q
        if not settled:
            divisors = q[:, -1].clamp(min=_LEAST_MASS)
            q /= divisors[:, None]
            # Once the sums repeat, so do the divisors, which can then move into the matrix.
            if settled := torch.equal(q[:, -1], previous[:, -1]):
                matrix = matrix.scaled(1 / divisors)
    return q[place[nodes], :-1]


def _merge_seeds(matrix: Sparse, seeds: np.ndarray, labels: np.ndarray, num_classes: int) -> tuple[Sparse, Tensor]:
    """Replace the seeds by a last node for each class that listens only to itself. Also gives each node's place."""
    pattern = matrix.pattern
    place = np.full(pattern.shape[0], -1, dtype=pattern.columns.dtype)
    place[seeds] = labels
    free = np.flatnonzero(place < 0)
    place += len(free)
    place[free] = np.arange(len(free))
    rows, classes = matrix.take(*pattern.submatrix(free)), np.arange(num_classes)
    starts = np.concatenate([rows.pattern.starts, len(rows.pattern) + 1 + classes])
    columns = np.concatenate([place.take(rows.pattern.columns), len(free) + classes])
    merged = Pattern(starts, columns, len(free) + num_classes, pattern.device)
    return Sparse(merged, torch.cat([rows.values, rows.values.new_ones(num_classes)])), pattern.tensor(place)
