"""The interface of a backbone."""

from typing import Any, ClassVar, NamedTuple

from torch import Tensor

from noisegraph.backbones.config import ModelConfig
from noisegraph.backbones.network import Network
from noisegraph.graph import Graph
from noisegraph.params import BaseParams

MOST_NODES_IF_QUADRATIC = 500_000
"""Beyond this, one pass of attention over all nodes takes a core about an hour."""


class Footprint(NamedTuple):
    """A backbone's rough size, from which a run's memory is estimated. If in doubt it errs low.

    Attributes:
        layers, width: The number of hidden layers, and the columns that the first projects the features to.
        per_node, per_edge: The values that a layer computes, where a GCN layer has `width` and 0.
        index_bytes: What its sparse operators take for each edge.
        per_weight: The further values that a layer computes for each edge if the edges have weights.
    """

    layers: int
    width: int
    per_node: int
    per_edge: int = 0
    index_bytes: int = 80
    per_weight: int = 0


class Backbone(Network):
    """A network that maps a graph to `out_dim` logits and an embedding for each node.

    Traits, given as class keywords:
        uses_edge_weights: Whether weights scale or shift its messages.
        quadratic: Whether its time grows with the square of the number of nodes.
        adds_self_loops: Whether `model.self_loop` makes every layer average a node with its neighbours.
        counts_output_layer: Whether `model.n_layers` includes the output layer, so that 1 leaves no hidden layer.
        heads_divide_width: Whether `model.heads` must divide `model.hidden_channels`.
        ends_in_linear: Whether its last layer is a linear map of each node, with no aggregation after it.
        reads: The keys of the `model` block that have an effect on it; None if it does not say.

    Attributes:
        hidden_dim: The width of the embeddings.
    """

    kind = "backbone"
    traits: ClassVar[dict[str, Any]] = {
        "uses_edge_weights": False,
        "quadratic": False,
        "adds_self_loops": False,
        "counts_output_layer": False,
        "heads_divide_width": False,
        "ends_in_linear": False,
        "reads": None,
    }

    def __init__(self, config: ModelConfig, params: BaseParams, in_dim: int, out_dim: int) -> None:
        super().__init__()
        self.config, self.params = config, params
        self.hidden_dim = config.hidden_channels

    @classmethod
    def footprint(cls, config: ModelConfig) -> Footprint:
        return Footprint(config.n_layers - (config.jk == "none"), config.hidden_channels, config.hidden_channels)

    @property
    def outputs_are_local(self) -> bool:
        """Whether a node's output is known to depend only on nodes with a path to it, in training too."""
        return False

    def embed(self, graph: Graph, nodes: Tensor | None = None) -> Tensor:
        """The embeddings alone."""
        return self(graph, nodes).hidden
