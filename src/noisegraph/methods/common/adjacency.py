"""The 0/1 adjacency matrix, along which several methods propagate labels."""

from noisegraph.graph import Graph
from noisegraph.graph.sparse import Sparse


def binary_adjacency(graph: Graph) -> Sparse:
    """A[i, j] = 1 if an edge leads from i to j, however often it is listed. No loops are added."""

    def build() -> Sparse:
        matrix = Sparse.from_scipy(graph.edges.boolean_matrix(), graph.device)
        return matrix.with_values(matrix.values.to(graph.dtype))

    return graph.memo("binary adjacency", build)
