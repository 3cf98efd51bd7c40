"""The arguments that describe a graph, before any of it is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from noisegraph.datasets.reading.sources import path_of


@dataclass(eq=False)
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

    def __post_init__(self) -> None:
        """Move any tables in `data` to `edges`, `nodes` and `features`."""
        data = self.data
        if isinstance(data, tuple | list) and len(data) in (2, 3):
            self.data, self.edges, self.nodes, self.features = (None, *data, self.features)[:4]
        elif isinstance(data, Mapping) and {"edges", "nodes"} <= data.keys():
            self.data, self.edges, self.nodes = None, data["edges"], data["nodes"]
            self.features = data.get("features", self.features)
        elif hasattr(data, "columns"):
            self.data = None
            self.edges, self.nodes = (self.edges, data) if self.nodes is None else (data, self.nodes)

    @property
    def tabular(self) -> bool:
        """Whether the graph is described by columns or attributes, and not by finished arrays."""
        return self.data is None or (hasattr(self.data, "adj") and hasattr(self.data, "is_multigraph"))

    @property
    def files(self) -> list[Path]:
        return list(filter(None, map(path_of, (self.data, self.edges, self.nodes, self.features))))
