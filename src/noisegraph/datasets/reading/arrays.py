"""A whole graph as named arrays: a PyG `Data`, anything with its fields, or one .npz file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from noisegraph.core.arrays import MASKS, to_array
from noisegraph.core.errors import InputError
from noisegraph.datasets.reading.encoders import FeatureBlock
from noisegraph.datasets.reading.features import MATRIX_KEYS, checked_matrix
from noisegraph.datasets.reading.labels import Labels, read_labels
from noisegraph.datasets.reading.sources import arrays_in, path_of, suffix
from noisegraph.datasets.reading.table import InputTable


@dataclass(frozen=True, eq=False)
class Bundle:
    """The checked arrays.

    Attributes:
        pairs: 2×E, as listed.
        unused: The fields that describe the edges further.
    """

    source: str
    features: FeatureBlock | None
    pairs: np.ndarray
    labels: Labels
    masks: tuple[np.ndarray, ...]
    unused: list[str]


def read_bundle(data: Any, label: str | None, notices: list[str]) -> Bundle:
    """Reads PyG's names, and those of the files in which the heterophilous and Amazon graphs are published."""
    if path := path_of(data):
        if suffix(path) not in (".npy", ".npz"):
            raise InputError(f"{path} is no .npz file, as a whole graph must be. Give tables as edges and nodes.")
        with arrays_in(path) as content:
            if not isinstance(content, Mapping):
                raise InputError(f"{path} is one array. A whole graph is an .npz file with x, edge_index and y.")
            return _bundle(content.get, str(data), label, notices)
    field = data.get if isinstance(data, Mapping) else lambda name: getattr(data, name, None)
    return _bundle(field, "the data", label, notices)


def _bundle(field: Callable[[str], Any], source: str, label: str | None, notices: list[str]) -> Bundle:
    def first(*names: str) -> Any:
        return next((to_array(value) for value in map(field, names) if value is not None), None)

    def sparse(name: str) -> csr_array | None:
        if (shape := field(f"{name}_shape")) is None:
            return None
        matrix = csr_array(tuple(field(f"{name}_{part}") for part in ("data", "indices", "indptr")), tuple(shape))
        matrix.check_format()
        return matrix

    y = first(label) if label else first("y", "labels", "node_labels")
    pairs = first("edge_index", "edges")
    if pairs is None and (adjacency := sparse("adj")) is not None:
        pairs = np.stack(adjacency.nonzero())
    if y is None or pairs is None:
        raise InputError(
            f"{source} has no {label or 'y' if y is None else 'edge_index'}. Give one graph with edge_index (2×E), "
            "y (N) and, if there are features, x (N×F); or a NetworkX graph; or tables of edges and nodes."
        )
    labels = _labels(y, label or "y", source, field("fillers") or (), notices)
    count, x = len(labels.codes), first(*MATRIX_KEYS)
    if (x := sparse("attr") if x is None else x) is not None:
        x = checked_matrix(x, f"{source}: x", notices)
        if x.shape[0] != count:
            raise InputError(f"{source} has {x.shape[0]:,} rows of features and {count:,} labels. They should agree.")

    masks = {name: mask for name in MASKS if (mask := first(name, f"{name}s")) is not None}
    if 0 < len(masks) < len(MASKS):
        notices.append(f"{source} has only {' and '.join(masks)}. A split needs all of {', '.join(MASKS)}.")
    split = tuple(mask if len(mask) == count else mask.T for mask in masks.values()) if len(masks) == 3 else ()
    unused = [name for name in ("edge_weight", "edge_attr") if field(name) is not None]
    return Bundle(source, x, _pairs(pairs, count, source), labels, split, unused)


def _labels(y: np.ndarray, name: str, source: str, fillers: Any, notices: list[str]) -> Labels:
    if y.ndim == 0 or y.shape[1:] not in ((), (1,)):
        raise InputError(f"{source}: {name} should hold one class for each node, but has shape {y.shape}.")
    y = y.reshape(-1)
    unlabelled = ~(y >= 0) if y.dtype.kind in "if" else np.zeros(len(y), bool)
    unlabelled[list(fillers)] = True
    return read_labels(InputTable(source, [pa.array(y, mask=unlabelled)], np.arange(len(y)), notices, [name]), name)


def _pairs(pairs: np.ndarray, count: int, source: str) -> np.ndarray:
    if not pairs.size:
        return np.empty((2, 0), np.int64)
    if pairs.ndim != 2 or 2 not in pairs.shape or pairs.dtype.kind not in "iu":
        raise InputError(f"{source}: the edges should be 2×E integers, but are {pairs.dtype} in shape {pairs.shape}.")
    if pairs.min() < 0 or pairs.max() >= count:
        raise InputError(
            f"{source}: an edge names node {pairs.min() if pairs.min() < 0 else pairs.max()}, "
            f"but there are {count:,} labels, so the nodes run from 0 to {count - 1}."
        )
    return pairs if len(pairs) == 2 else pairs.T
