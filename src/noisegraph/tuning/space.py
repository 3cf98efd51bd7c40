"""What the tuner may change: the settings that declare a `Range` or an `Among`."""

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from noisegraph.core.registry import Component
from noisegraph.params import Among, BaseParams, Range
from noisegraph.training.config import TrainingConfig


def search_space(method: Component) -> dict[str, BaseDistribution]:
    """The method's own searchable settings and the shared training ones, under dotted keys."""
    shared = {} if method.traits["single_epoch"] else _declared("training", TrainingConfig)
    return shared | _declared(method.block, method.params)


def _declared(block: str, model: type[BaseParams]) -> dict[str, BaseDistribution]:
    space: dict[str, BaseDistribution] = {}
    for name, field in model.model_fields.items():
        for annotation in field.metadata:
            if isinstance(annotation, Among):
                space[f"{block}.{name}"] = CategoricalDistribution(annotation.choices)
            elif isinstance(annotation, Range) and field.annotation in (int, int | None):
                space[f"{block}.{name}"] = IntDistribution(int(annotation.low), int(annotation.high), annotation.log)
            elif isinstance(annotation, Range):
                space[f"{block}.{name}"] = FloatDistribution(annotation.low, annotation.high, annotation.log)
    return space
