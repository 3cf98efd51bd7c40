"""Datasets by name, built in or added by a plug-in."""

from collections.abc import Callable
from typing import Any, TypeVar

from noisegraph.core.registry import Component, lookup, register
from noisegraph.datasets.catalog import BENCHMARKS
from noisegraph.datasets.config import DatasetConfig
from noisegraph.datasets.csbm import csbm
from noisegraph.datasets.dataset import Dataset
from noisegraph.datasets.own import from_arrays, from_files
from noisegraph.params import BaseParams

Function = TypeVar("Function", bound=Callable[..., Any])

_CSBM_TRAITS = {
    **dict.fromkeys(("nodes", "edges", "features", "classes")),
    "family": "Synthetic",
    "heterophilous": False,
    "normalize": True,  # It has no effect on csbm.
    "split": "random",
    "given_splits": 0,
    "credit": "Deshpande, Sen, Montanari and Mossel (2018)",
}

register(Component("dataset", "csbm", csbm, traits=_CSBM_TRAITS))
for _benchmark in BENCHMARKS:
    register(Component("dataset", _benchmark.name, _benchmark, traits=_benchmark.traits))


def load(config: DatasetConfig, params: BaseParams | None = None) -> Dataset:
    """The dataset that `config` names. `params` are a plug-in's own settings; None means its defaults."""
    if config.files:
        return from_files(config)
    component = lookup("dataset", config.name)
    if component.built_in:
        return component.target(config)
    arguments = [] if component.params is BaseParams else [params or component.params()]
    return from_arrays(component.target(*arguments), config)


def dataset(name: str, *, params: type[BaseParams] = BaseParams, **traits: Any) -> Callable[[Function], Function]:
    """Register a function that returns a graph, so that a config can use it as `dataset.name`.

    The function returns a PyG `Data`, or any object or dict with `x` (N×F), `edge_index` (2×E), `y` (N) and,
    optionally, `train_mask`, `val_mask` and `test_mask`. It must return the same graph on every call.

    Args:
        name: The name of the dataset in a config.
        params: The class of its settings, which are read from the block `<name>_params`. If it is given, the
            function receives an instance of it. Otherwise the function takes no arguments.
        **traits: Facts about the dataset that the checks of a config can use, such as `heterophilous=True`.

    Returns:
        A decorator that registers the function and returns it unchanged.

    Example:
        >>> import numpy as np
        >>> import noisegraph
        >>> from noisegraph.datasets import DatasetConfig, load
        >>> @noisegraph.dataset("chain")
        ... def chain():
        ...     edges = np.array([[0, 1, 1, 2, 2, 3], [1, 0, 2, 1, 3, 2]])
        ...     return {"x": np.eye(4), "edge_index": edges, "y": [0, 0, 1, 1]}
        >>> load(DatasetConfig(name="chain")).num_classes
        2
    """

    def add(function: Function) -> Function:
        register(Component("dataset", name, function, params, traits))
        return function

    return add
