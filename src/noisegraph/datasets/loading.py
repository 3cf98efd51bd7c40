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
    """Register a function that returns a PyG `Data`, or anything else that `from_data` takes.

    If `params` is given, the function receives an instance of it, read from the block `<name>_params`.
    Otherwise it takes no arguments. It must return the same graph on every call.
    """

    def add(function: Function) -> Function:
        register(Component("dataset", name, function, params, traits))
        return function

    return add
