"""A whole graph as named arrays: a PyG `Data`, anything with its fields, or one .npz file."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from noisegraph.core.arrays import MASKS, to_array
from noisegraph.core.errors import InputError
from noisegraph.datasets.convert import checked_edges, field_getter
from noisegraph.datasets.formats import stored_csr
from noisegraph.datasets.reading.column_types import TypedColumn
from noisegraph.datasets.reading.features import MATRIX_KEYS, checked_matrix
from noisegraph.datasets.reading.labels import Labels, read_labels
from noisegraph.datasets.reading.sources import arrays_in, path_of, suffix
from noisegraph.datasets.reading.table import InputTable

_Parts = tuple[np.ndarray, Labels, list[TypedColumn], tuple[np.ndarray, ...]]


def read_arrays(data: Any, label: str | None, notices: list[str]) -> _Parts:
    """Return the 2×E edges as they are listed, the labels, a description of each field, and the split's masks.

    The fields may be named as in PyG, or as in the published files of the heterophilous and Amazon graphs.
    """
    if path := path_of(data):
        if suffix(path) not in (".npy", ".npz"):
            raise InputError(f"{path} is no .npz file, as a whole graph must be. Give tables as edges and nodes.")
        with arrays_in(path) as content:
            if not isinstance(content, Mapping):
                raise InputError(f"{path} is one array. A whole graph is an .npz file with x, edge_index and y.")
            return _read_fields(content.get, str(data), label, notices)
    return _read_fields(field_getter(data), "the data", label, notices)


def _read_fields(field: Callable[[str], Any], source: str, label: str | None, notices: list[str]) -> _Parts:
    def first(*names: str) -> Any:
        return next((to_array(value) for value in map(field, names) if value is not None), None)

    y = first(label) if label else first("y", "labels", "node_labels")
    pairs = first("edge_index", "edges")
    if pairs is None and field("adj_shape") is not None:
        pairs = np.stack(stored_csr(field, "adj").nonzero())
    if y is None or pairs is None:
        raise InputError(
            f"{source} has no {label or 'y' if y is None else 'edge_index'}. Give one graph with edge_index (2×E), "
            "y (N) and, if there are features, x (N×F); or a NetworkX graph; or tables of edges and nodes."
        )
    labels = _labels(y, label or "y", source, field("fillers") or (), notices)
    count, x = len(labels.codes), first(*MATRIX_KEYS)
    columns = [TypedColumn(source, label or "y", "label", f"{len(labels.classes):,} classes")]
    if x is None and field("attr_shape") is not None:
        x = stored_csr(field, "attr")
    if x is not None:
        x = checked_matrix(x, f"{source}: x", notices)
        if x.shape[0] != count:
            raise InputError(f"{source} has {x.shape[0]:,} rows of features and {count:,} labels. They should agree.")
        columns.append(TypedColumn(source, "x", "matrix", "", x))

    masks = {name: mask for name in MASKS if (mask := first(name, f"{name}s")) is not None}
    if 0 < len(masks) < len(MASKS):
        notices.append(f"{source} has only {' and '.join(masks)}. A split needs all of {', '.join(MASKS)}.")
    split = tuple(mask if len(mask) == count else mask.T for mask in masks.values()) if len(masks) == 3 else ()
    unused = [name for name in ("edge_weight", "edge_attr") if field(name) is not None]
    columns += [TypedColumn(source, name, "not used", "edges have no weights") for name in unused]
    if not pairs.size or (pairs.shape[1:] == (2,) and len(pairs) != 2):
        pairs = pairs.reshape(-1, 2).T
    return checked_edges(pairs, count, f"{source}: edge_index"), labels, columns, split


def _labels(y: np.ndarray, name: str, source: str, fillers: Any, notices: list[str]) -> Labels:
    if y.ndim == 0 or y.shape[1:] not in ((), (1,)):
        raise InputError(f"{source}: {name} should hold one class for each node, but has shape {y.shape}.")
    y = y.reshape(-1)
    unlabelled = ~(y >= 0) if y.dtype.kind in "if" else np.zeros(len(y), bool)
    unlabelled[list(fillers)] = True
    return read_labels(InputTable(source, [pa.array(y, mask=unlabelled)], np.arange(len(y)), notices, [name]), name)
