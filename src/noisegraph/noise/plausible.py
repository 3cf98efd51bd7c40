"""Noise that strikes ambiguous nodes and gives them a plausible class, after BeGIN (Kim et al., KDD 2025,
arXiv:2506.12468).

Each type makes a class distribution P for every training and validation node, from their labels alone.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from noisegraph.backbones import ModelConfig
from noisegraph.backbones.gcn import GCN
from noisegraph.core.runtime import seeded
from noisegraph.graph import Graph
from noisegraph.graph.dense import cross_entropy, softmax
from noisegraph.graph.sparse import pagerank, take_rows, unit_features, unit_rows
from noisegraph.noise.draw import Draw, noise_type
from noisegraph.params import BaseParams
from noisegraph.training.optim import Adam, descend

_FLOOR = 1e-9  # Lets a node on which P is certain be drawn last, and to any class, so that the count is exact.


@noise_type("topology")
def topology(draw: Draw) -> np.ndarray:
    """Nodes among other classes take those classes. P is the labels diffused by personalised PageRank."""
    draw.require("topology", edges=True)

    def diffused(graph: Graph, nodes: Tensor, labels: Tensor) -> Tensor:
        start = torch.zeros(graph.num_nodes, draw.num_classes, device=graph.device)
        start[nodes, labels] = 1
        return pagerank(graph.normalized(), start, restart=0.1, steps=30)[nodes]

    return _mislead(draw, diffused)


@noise_type("feature")
def feature(draw: Draw) -> np.ndarray:
    """Nodes that look like other classes take those classes. P is the cosine to each class's centroid, if positive."""
    draw.require("feature", features=True)

    def cosines(graph: Graph, nodes: Tensor, labels: Tensor) -> Tensor:
        rows = take_rows(graph.features, draw.nodes)
        sums = rows.T @ torch.nn.functional.one_hot(labels, draw.num_classes).to(graph.dtype)
        return (unit_features(rows) @ unit_rows(sums.T).T).clamp(min=0)

    return _mislead(draw, cosines)


@noise_type("confidence")
def confidence(draw: Draw) -> np.ndarray:
    """Nodes that a model finds hard take its other guesses. P comes from a small GCN trained on the clean labels."""
    draw.require("confidence", features=True, edges=True)

    def predicted(graph: Graph, nodes: Tensor, labels: Tensor) -> Tensor:
        config = ModelConfig(name="gcn", hidden_channels=16, normalization="none", dropout=0)
        with seeded(0, graph.device), torch.enable_grad():
            net = GCN(config, BaseParams(), graph.num_features, draw.num_classes).to(graph.device)
            optimizer = Adam(net.parameters(), lr=0.01, weight_decay=5e-4)
            for _ in range(100):
                descend(cross_entropy(net(graph, nodes).logits, labels), optimizer)
        return softmax(net(graph, nodes).logits.detach())

    return _mislead(draw, predicted)


def _mislead(draw: Draw, scores: Callable[[Graph, Tensor, Tensor], Tensor]) -> np.ndarray:
    """Change ⌊rate·n⌋ labels: nodes in proportion to 1 − P(true class), and new labels from the rest of P."""
    nodes, labels = (torch.tensor(part, device=draw.graph.device) for part in (draw.nodes, draw.labels))
    # P is not cached on the graph, where a method could find the clean labels in it.
    chances = scores(draw.graph, nodes, labels).double().numpy(force=True) + _FLOOR
    chances /= chances.sum(axis=1, keepdims=True)
    chances[np.arange(len(chances)), draw.labels] = 0

    # The first arrivals in a race of exponential clocks are a draw without replacement in proportion to their rates.
    rng, noisy = np.random.default_rng(draw.seed), draw.labels.copy()
    count = math.floor(round(draw.rate * len(noisy), 9))
    chosen = np.argsort(rng.exponential(size=len(noisy)) / chances.sum(axis=1), kind="stable")[:count]
    noisy[chosen] = (chances / rng.exponential(size=chances.shape))[chosen].argmax(axis=1)
    return noisy
