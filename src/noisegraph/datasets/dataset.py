"""A labelled graph, as plain arrays."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array


class Split(NamedTuple):
    """Three disjoint sets of labelled nodes, each as ascending int64 ids."""

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Dataset:
    """A graph with its clean labels. Only the evaluator sees one; methods get a `Graph`.

    Attributes:
        features: float32, N×F, as the model sees them.
        edge_index: int64, 2×E. Column (j, i) carries a message from j to i.
        labels: int64, N. A class from 0, or −1 for a node without a label.
        split: The split that comes with the data, if any.
        normalized: Whether `dataset.normalize` took effect.
        digest: Changes whenever the content does.
        fillers: Nodes that only pad a gap in the ids and have a made-up label, as 15 of Citeseer's do.
            They belong in no drawn split and no audit.
        notices: What the graph's owner should know about how it was read, such as a column that was left out.
    """

    features: np.ndarray | csr_array
    edge_index: np.ndarray
    labels: np.ndarray
    num_classes: int
    split: Split | None
    normalized: bool
    digest: str
    fillers: tuple[int, ...] = ()
    notices: tuple[str, ...] = ()
