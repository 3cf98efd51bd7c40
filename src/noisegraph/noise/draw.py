"""The `noise` block of a config, and how a noise type is registered and applied."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pydantic import Field

from noisegraph.core.arrays import to_array
from noisegraph.core.errors import InputError
from noisegraph.core.registry import Component, lookup, register
from noisegraph.graph import Graph
from noisegraph.params import BaseParams, Name


class NoiseConfig(BaseParams):
    """How the training and validation labels are corrupted. Test labels never are."""

    type: Name = Field("clean", description="The noise type.")
    rate: float = Field(
        0, ge=0, le=1, examples=[0.3], description="The share of labels to change. Required if the type uses one."
    )
    seed: int = Field(42, ge=0, lt=2**31, description="Run k draws its noise from this seed + 10·k.")
    validation: bool = Field(True, description="If false, the validation labels are put back after the draw.")


@dataclass(frozen=True)
class Draw:
    """What a noise type is given.

    Attributes:
        labels: The clean labels of the training and validation nodes, in ascending node id.
        nodes: Those nodes' ids in `graph`.
        params: The noise type's own settings.
    """

    labels: np.ndarray
    num_classes: int
    rate: float
    seed: int
    graph: Graph
    nodes: np.ndarray
    params: Any = field(default_factory=BaseParams)

    def require(self, kind: str, *, features: bool = False, edges: bool = False) -> None:
        """Refuse a graph that lacks what a noise type is made from."""
        if features and not self.graph.num_features:
            raise InputError(f"'{kind}' noise depends on the nodes' features: pass features=.")
        if edges and not len(self.graph.edges):
            raise InputError(f"'{kind}' noise depends on the graph's edges, and there are none: pass edge_index=.")

    def random_state(self) -> np.random.RandomState:
        """A fresh generator, at the start of the seed's stream."""
        return np.random.RandomState(self.seed)


NoiseType = Callable[[Draw], np.ndarray]


def noise_type(
    name: str, params: type[BaseParams] = BaseParams, *, uses_rate: bool = True
) -> Callable[[NoiseType], NoiseType]:
    """Register a function from a `Draw` to the noisy labels. A plug-in's function is called at every rate, 0 included.

    Args:
        uses_rate: Whether the function reads `draw.rate`. If it does not, a config need not give one.
    """

    def decorate(function: NoiseType) -> NoiseType:
        register(Component("noise", name, function, params, {"uses_rate": uses_rate}))
        return function

    return decorate


def corrupt(kind: str, draw: Draw) -> np.ndarray:
    """The noisy labels, as a new array."""
    component = lookup("noise", kind)
    function = component.target
    # Only of the built-in types is it known that a rate of 0 means no noise.
    if function is clean or (component.built_in and draw.rate == 0) or not len(draw.labels):
        return draw.labels.copy()
    if draw.num_classes < 2:
        raise InputError(f"'{kind}' noise needs at least two classes to choose from, and there is one.")
    noisy = to_array(function(replace(draw, labels=draw.labels.copy(), nodes=draw.nodes.copy())))
    if noisy.shape != draw.labels.shape or not np.isin(noisy, np.arange(draw.num_classes)).all():
        raise InputError(f"'{kind}' noise must return a class from 0 to {draw.num_classes - 1} for each label.")
    return noisy.astype(np.int64)


@noise_type("clean", uses_rate=False)
def clean(draw: Draw) -> np.ndarray:
    """No noise, whatever the rate."""
    return draw.labels
