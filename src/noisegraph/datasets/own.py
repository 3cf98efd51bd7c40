"""A user's own graph as a dataset, be it in files or in memory."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from noisegraph.core.arrays import MASKS, to_array
from noisegraph.core.errors import InputError
from noisegraph.datasets.cache import cached, file_digest
from noisegraph.datasets.config import COLUMN_KEYS, DatasetConfig
from noisegraph.datasets.convert import RawGraph, assemble_own, field_getter, from_data
from noisegraph.datasets.dataset import Dataset
from noisegraph.results.records import digest

log = logging.getLogger(__name__)


def files_digest(config: DatasetConfig) -> str:
    """Return a digest of the contents of the user's files, which does not depend on their paths. Nothing is parsed."""
    digests = {}
    for key, path in config.files.items():
        try:
            digests[key] = file_digest(Path(path))
        except OSError as error:
            raise InputError(f"dataset.{key}: {path} cannot be read: {error.strerror}.") from None
    return digest(digests)


def from_files(config: DatasetConfig) -> Dataset:
    options = [getattr(config, key) for key in (*COLUMN_KEYS, "normalize", "split_index")]
    names = [Path(path).name for path in config.files.values()]  # The cached notices quote these names.
    inputs = [files_digest(config), *options, config.split is None, names]
    return _log_notices(cached("own", inputs, lambda: _read(config.path, config)))


def from_memory(data: Any, config: DatasetConfig) -> Dataset:
    """Tables and NetworkX graphs go through the reader, and a PyG `Data` goes to `from_arrays`."""
    from noisegraph.datasets.reading import GraphInputs

    if config.files:
        raise InputError(f"The graph is given twice, as data= and as dataset.{min(config.files)}. Leave one out.")
    inputs = GraphInputs(data)
    if inputs.tabular or inputs.files:
        return _log_notices(_read(data, config))
    if keys := [key for key in COLUMN_KEYS if getattr(config, key)]:
        raise InputError(f"dataset.{keys[0]} names a column, but data= is a {type(data).__name__}. Leave it out.")
    return from_arrays(data, config)


def from_arrays(data: Any, config: DatasetConfig) -> Dataset:
    """Do what `from_data` does, and also remove the features that copy the label."""
    from noisegraph.datasets.reading.column_types import TypedColumn
    from noisegraph.datasets.reading.graph import usable_features
    from noisegraph.datasets.reading.labels import Labels

    dataset, notices = from_data(data, config), list[str]()
    field = field_getter(data)
    x = to_array(field("x"))  # Test the original values, because normalising the rows would hide a coded label.
    column = TypedColumn("the data", "x", "matrix", "", csr_array(x) if issparse(x) else x)
    labels = Labels(dataset.labels, dataset.labels, np.arange(dataset.num_classes))
    _, x = usable_features([column], labels, dataset.edge_index, notices)
    if not notices:
        return dataset
    rest = {"x": x, "edge_index": dataset.edge_index, "y": dataset.labels} | {name: field(name) for name in MASKS}
    return _log_notices(replace(from_data(rest, config), notices=tuple(notices)))


def _read(data: Any, config: DatasetConfig) -> Dataset:
    from noisegraph.datasets.reading import GraphInputs, read_graph

    columns = {key: getattr(config, key) for key in COLUMN_KEYS}
    graph = read_graph(GraphInputs(data, config.edges, config.nodes, config.features, **columns))
    log.info("Read %s: %s", config.name, "\n".join(graph.account()))
    masks = graph.masks if config.split is None else ()
    raw = RawGraph(graph.features, graph.edge_index, graph.labels.codes, masks, len(graph.labels.classes))
    notices = list(graph.notices)
    for path in map(Path, config.files.values()):  # Notices are cached and stored, and the files may move.
        notices = [notice.replace(str(path), path.name) for notice in notices]
    return replace(assemble_own(raw, config), notices=tuple(notices))


def _log_notices(dataset: Dataset) -> Dataset:
    for notice in dataset.notices:
        log.warning("%s", notice)
    return dataset
