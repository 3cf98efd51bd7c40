"""Pairs of nodes with similar features, which a method may learn to link."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from noisegraph.graph import Graph
from noisegraph.graph.edges import Edges
from noisegraph.graph.sparse import Pattern, Sparse, unit_features
from noisegraph.methods.common.added_edges import Mirrored, listed, unlisted
from noisegraph.methods.common.link_prediction import unordered_pairs
from noisegraph.methods.common.nearest_neighbors import nearest

_WORTH_DROPPING = 0.5  # The share of surviving pairs below which a pattern of them alone repays its set-up.
_LISTED_UP_TO = 24  # Edges for each node. With so few, it costs less to normalise their weights than the messages.


@dataclass(frozen=True, eq=False)
class Candidates:
    """Each pair once. `pairs.dots(z, z)` scores them without gathering any rows."""

    pairs: Pattern

    @staticmethod
    def none(graph: Graph) -> "Candidates":
        return Candidates(unordered_pairs(scipy.sparse.csr_array((graph.num_nodes,) * 2), graph.device))

    @staticmethod
    def search(graph: Graph, queries: np.ndarray, keys: np.ndarray, k: int) -> "Candidates":
        """Pair each query with the `k` other keys of the highest feature cosine, unless it sends to them already."""

        def find() -> Candidates:
            partners = nearest(unit_features(graph.features), queries, keys, k)[0].numpy(force=True)
            proposed = Edges(queries.repeat(partners.shape[1]), partners.ravel(), graph.num_nodes, graph.device)
            return Candidates(unordered_pairs(proposed.boolean_matrix() > graph.edges.boolean_matrix(), graph.device))

        return graph.latest("candidates", (queries.tobytes(), keys.tobytes(), k), find)

    def added_to(self, graph: Graph, weights: Tensor, only_propagates: bool) -> Graph:
        """A weighted graph plus each pair in both directions. A pair of weight 0 is absent.

        Args:
            only_propagates: It is for a backbone that does. Such a one needs no list, and ignores zeros in one.
        """
        pairs = self.pairs
        if int(weights.count_nonzero()) < (_WORTH_DROPPING if only_propagates else 1) * len(pairs):
            kept = np.flatnonzero(weights.numpy(force=True) != 0).astype(pairs.starts.dtype)
            weights = weights.index_select(0, pairs.tensor(kept))
            pairs = Pattern(kept.searchsorted(pairs.starts), pairs.columns.take(kept), pairs.shape[1], pairs.device)
        many = len(graph.edges) + 2 * len(self.pairs) > _LISTED_UP_TO * graph.num_nodes
        add = unlisted if only_propagates and many else listed
        return add(graph, Mirrored(Sparse(pairs, weights.detach()), weights))

    @property
    def state(self) -> list[Tensor]:
        """The pairs, for a checkpoint."""
        return [self.pairs.start_index, self.pairs.column_index]

    def restored(self, state: list[Tensor]) -> "Candidates":
        if all(map(torch.equal, state, self.state)):
            return self
        starts, columns = (part.numpy(force=True) for part in state)
        return Candidates(Pattern(starts, columns, self.pairs.shape[1], self.pairs.device))
