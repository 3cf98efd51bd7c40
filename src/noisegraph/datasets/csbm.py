"""The built-in synthetic graph."""

import numpy as np

from noisegraph.core.arrays import undirected
from noisegraph.core.errors import InputError
from noisegraph.datasets.cache import cached
from noisegraph.datasets.config import CSBM_KEYS, DatasetConfig
from noisegraph.datasets.convert import RawGraph, assemble
from noisegraph.datasets.dataset import Dataset

_WORTH_CACHING = 4 * 2**20  # bytes; a smaller graph takes only milliseconds to draw


def csbm(config: DatasetConfig) -> Dataset:
    """A synthetic graph of any size, with adjustable homophily and feature signal; needs no download.

    A contextual stochastic block model (Deshpande, Sen, Montanari and Mossel, 2018) with C equal classes.
    Node i has features `signal` · μ[y_i] + N(0, I), where each μ is a random unit vector. Each of
    N · `avg_degree` / 2 edges joins a random node to one of its own class with probability `homophily`,
    and otherwise to one of another class. Self-loops and repeats are dropped.
    """
    if _size(config) < _WORTH_CACHING:
        return _draw(config)
    inputs = [config.split_index, *(getattr(config, key) for key in CSBM_KEYS)]
    return cached("csbm", inputs, lambda: _draw(config))


def _size(config: DatasetConfig) -> float:
    """The bytes of the features, the edges and the labels."""
    return config.num_nodes * (4 * config.num_features + 16 * config.avg_degree + 8)


def _draw(config: DatasetConfig) -> Dataset:
    _check_fits(config)
    # Separate random streams, so that changing the edge settings keeps the same features, and the reverse.
    label_rng, edge_rng, feature_rng = np.random.default_rng(config.graph_seed).spawn(3)
    node_at = label_rng.permutation(config.num_nodes).astype(np.int32)  # The node at position p has class p mod C.
    labels = np.empty(config.num_nodes, np.int64)
    labels[node_at] = np.arange(config.num_nodes) % config.num_classes

    source, target = (node_at[positions] for positions in _edge_positions(config, edge_rng))
    edge_index = undirected(source, target, config.num_nodes, self_loops=False)

    means = feature_rng.standard_normal((config.num_classes, config.num_features), np.float32)
    means *= config.signal / np.linalg.norm(means, axis=1, keepdims=True)
    features = feature_rng.standard_normal((config.num_nodes, config.num_features), np.float32)
    features += means[labels]
    raw = RawGraph(features, edge_index, labels, num_classes=config.num_classes)
    return assemble(raw, normalize=False, split_index=config.split_index)


def _edge_positions(config: DatasetConfig, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    nodes, classes = config.num_nodes, config.num_classes
    count = round(nodes * config.avg_degree / 2)
    source = rng.integers(nodes, size=count, dtype=np.int32)
    shift = rng.integers(1, classes, size=count, dtype=np.int32)
    shift[rng.random(count, np.float32) < config.homophily] = 0
    target_class = (source + shift) % classes
    class_size = (nodes - target_class + classes - 1) // classes
    return source, target_class + classes * rng.integers(class_size, dtype=np.int32)


def _check_fits(config: DatasetConfig) -> None:
    from noisegraph.core.machine import available_memory

    if config.num_classes > config.num_nodes:
        raise InputError(f"dataset.num_classes must not exceed dataset.num_nodes ({config.num_nodes}).")
    needed, available = 2 * _size(config), available_memory()
    if needed > available:
        raise InputError(
            f"Drawing this csbm graph takes about {needed / 1e9:,.1f} GB, and {available / 1e9:,.1f} GB are "
            "free. Lower dataset.num_nodes, dataset.num_features or dataset.avg_degree."
        )
