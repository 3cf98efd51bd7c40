"""The loss that teaches embeddings which nodes are linked: its pairs, and its errors on them.

A set of pairs is a `Pattern` on N×N, so `pairs.dots(z, z)` scores it without gathering any rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from noisegraph.graph.edges import Edges
from noisegraph.graph.sparse import Pattern


@dataclass(frozen=True, eq=False)
class Links:
    """The pairs of distinct nodes that an edge joins, in either direction, and those that none does."""

    linked: Pattern

    @staticmethod
    def of(edges: Edges) -> "Links":
        return edges.memo("links", lambda: Links(unordered_pairs(edges.boolean_matrix(), edges.device)))

    @property
    def num_unlinked(self) -> int:
        """In both orders."""
        count = self.linked.shape[0]
        return count * (count - 1) - 2 * len(self.linked)

    def draw_unlinked(self, size: int, rng: np.random.Generator) -> Pattern:
        """`size` unlinked pairs, uniformly and with replacement; none if the graph is complete.

        It draws ranks among the free cells of the adjacency matrix, so it never rejects, however dense that is.
        """
        count, free_before = self.linked.shape[0], self._free_before
        ranks = rng.integers(self.num_unlinked, size=size if self.num_unlinked else 0, dtype=free_before.dtype)
        ranks.sort()
        between = np.diff(ranks.searchsorted(free_before), prepend=0, append=len(ranks))
        cells = ranks + np.arange(len(between), dtype=ranks.dtype).repeat(between)
        row_starts = np.arange(count + 1, dtype=cells.dtype) * count
        return Pattern(cells.searchsorted(row_starts), cells - cells // count * count, count, self.linked.device)

    @cached_property
    def _free_before(self) -> np.ndarray:
        """For each cell of the adjacency matrix that a link or the diagonal takes, the free cells before it."""
        count, first, second = self.linked.shape[0], self.linked.rows, self.linked.columns
        nodes = np.arange(count, dtype=np.int32 if count**2 < 2**31 else np.int64)
        taken = np.concatenate([first, second, nodes]) * count + np.concatenate([second, first, nodes])
        return np.sort(taken) - np.arange(len(taken), dtype=taken.dtype)


def link_errors(z: Tensor, linked: Pattern, unlinked: Pattern) -> tuple[Tensor, Tensor]:
    """Σ (s − 1)² over linked pairs and Σ s² over unlinked ones, where s_ij = z_i·z_j."""
    misses, false_alarms = linked.dots(z, z) - 1, unlinked.dots(z, z)
    return misses.dot(misses), false_alarms.dot(false_alarms)


def unordered_pairs(marks: scipy.sparse.csr_array, device: torch.device) -> Pattern:
    """Each marked pair of distinct nodes once, the lower id first."""
    upper = scipy.sparse.triu(marks + marks.T, k=1, format="csr")
    return Pattern(upper.indptr, upper.indices, upper.shape[1], device)
