"""The 0/1 adjacency matrix, along which several methods propagate labels."""

from noisegraph.graph.graph import Graph, inverse_sqrt
from noisegraph.graph.sparse import Sparse


def binary_adjacency(graph: Graph) -> Sparse:
    """A[i, j] = 1 if an edge leads from i to j, however often it is listed. No loops are added."""

    def build() -> Sparse:
        matrix = Sparse.from_scipy(graph.edges.boolean_matrix(), graph.device)
        return matrix.with_values(matrix.values.to(graph.dtype))

    return graph.memo("binary adjacency", build)


def symmetric_links(graph: Graph) -> Sparse:
    """D^−½ A D^−½, with the row sums of A on the left and its column sums on the right."""
    adjacency = binary_adjacency(graph)
    return graph.memo(
        "symmetric links",
        lambda: adjacency.scaled(inverse_sqrt(adjacency.row_sums()), inverse_sqrt(adjacency.T.row_sums())),
    )
