"""What a user says about a graph, before any of it is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from noisegraph.datasets.reading.sources import path_of


@dataclass(frozen=True, eq=False)
class GraphInputs:
    """Where a graph is, and which columns mean what.

    Attributes:
        data: A whole graph: a PyG `Data` or anything with its fields, an .npz file of them, a NetworkX graph,
            or tables as `(edges, nodes)` or `{"edges": …, "nodes": …, "features": …}`.
        edges, nodes, features: Each a file, a data frame or an array.
        label, id, split_column, ignore: Columns of the node table, or attributes of the nodes.
    """

    data: Any = None
    edges: Any = None
    nodes: Any = None
    features: Any = None
    label: str | None = None
    id: str | None = None
    ignore: Sequence[str] = ()
    split_column: str | None = None

    def spelt_out(self) -> "GraphInputs":
        """The same inputs, with any tables in `data` under their own names."""
        if isinstance(self.data, tuple | list) and len(self.data) in (2, 3):
            parts = dict(zip(("edges", "nodes", "features"), self.data, strict=False))
        elif isinstance(self.data, Mapping) and {"edges", "nodes"} <= self.data.keys():
            parts = {key: self.data[key] for key in ("edges", "nodes", "features") if key in self.data}
        elif hasattr(self.data, "columns"):
            parts = {"nodes" if self.nodes is None else "edges": self.data}
        else:
            return self
        return replace(self, data=None, **parts)

    @property
    def tabular(self) -> bool:
        """Whether the graph is described by columns or attributes, and not by finished arrays."""
        return self.spelt_out().data is None or (hasattr(self.data, "adj") and hasattr(self.data, "is_multigraph"))

    @property
    def files(self) -> list[Path]:
        whole = self.spelt_out()
        return list(filter(None, map(path_of, (whole.data, whole.edges, whole.nodes, whole.features))))
