"""Community detection from the edges alone. Seeds are fixed, so all runs on a graph share one cached answer."""

import numpy as np
import scipy.linalg
import scipy.sparse
from threadpoolctl import threadpool_limits

from noisegraph.core.packages import require
from noisegraph.graph.edges import Edges

# A component of up to this many nodes gets a dense eigensolver. Small graphs often have repeated eigenvalues, and the
# sparse Lanczos solver can miss some of their eigenvectors.
_DENSE_UP_TO = 256


def louvain(edges: Edges) -> np.ndarray:
    """Each node's community, numbered from 0, by modularity at resolution 1 (Blondel et al., 2008)."""

    def find() -> np.ndarray:
        require("sknetwork")
        from sknetwork.clustering import Louvain

        if not len(edges.undirected):
            return np.arange(edges.num_nodes)
        search = Louvain(shuffle_nodes=True, random_state=0, return_probs=False, return_aggregate=False)
        return search.fit_predict(_adjacency(edges))

    return edges.memo("louvain", find)


def spectral(edges: Edges, count: int) -> np.ndarray:
    """Up to `count` communities in the largest component, and one for all other nodes (Ng et al., NeurIPS 2001)."""

    def find() -> np.ndarray:
        from scipy.sparse.csgraph import connected_components

        adjacency = _adjacency(edges)
        _, component = connected_components(adjacency, directed=False)
        inside = np.flatnonzero(component == np.bincount(component).argmax())
        community = np.full(edges.num_nodes, count)
        community[inside] = _cluster(adjacency[inside][:, inside], count)
        return np.unique(community, return_inverse=True)[1]

    return edges.memo(("spectral", count), find)


def _cluster(adjacency: scipy.sparse.csr_matrix, count: int) -> np.ndarray:
    """k-means on the unit rows of the leading eigenvectors of a connected graph's D^−½ A D^−½."""
    from scipy.sparse.linalg import eigsh
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import normalize

    size = adjacency.shape[0]
    if size <= count:
        return np.arange(size)
    scale = scipy.sparse.diags_array(adjacency.getnnz(axis=1) ** -0.5)
    normalized = scale @ adjacency @ scale
    with threadpool_limits(1):  # The cached answer must not depend on the threads of the run that found it.
        if size <= _DENSE_UP_TO:
            _, vectors = scipy.linalg.eigh(normalized.toarray(), subset_by_index=(size - count, size - 1))
        else:
            _, vectors = eigsh(normalized, count, which="LA", v0=np.random.default_rng(0).normal(size=size))
        return KMeans(count, n_init=10, random_state=0).fit_predict(normalize(vectors))


def _adjacency(edges: Edges) -> scipy.sparse.csr_matrix:
    return scipy.sparse.csr_matrix(edges.undirected.matrix().to_scipy())
