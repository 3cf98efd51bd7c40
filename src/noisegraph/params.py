"""The base class of every block of settings."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationInfo, field_validator
from pydantic_core import PydanticCustomError

Name = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)]
"""The name of a component, in any letter case."""


@dataclass(frozen=True)
class Range:
    """The interval in which `tune` searches a numeric setting. It does not limit the values that a config may give.

    Args:
        low: The smallest value to try.
        high: The largest value to try.
        log: Whether to search on a logarithmic scale.

    Example:
        >>> from typing import Annotated
        >>> from noisegraph import BaseParams, Range
        >>> class Params(BaseParams):
        ...     weight: Annotated[float, Range(0.01, 1, log=True)] = 0.1
        >>> Params(weight=5).weight
        5.0
    """

    low: float
    high: float
    log: bool = False


@dataclass(frozen=True)
class Among:
    """The values that `tune` tries for a setting. It does not limit the values that a config may give.

    Args:
        choices: The values to try.

    Example:
        >>> from typing import Annotated
        >>> from noisegraph import Among, BaseParams
        >>> class Params(BaseParams):
        ...     hops: Annotated[int, Among((1, 2, 4))] = 2
        >>> Params(hops=3).hops
        3
    """

    choices: tuple[Any, ...]


class BaseParams(BaseModel):
    """The base class of a block of settings: a pydantic model that cannot be changed and refuses unknown keys.

    Each field states its default, its bounds and a description once. Validation, error messages, the builder and the
    reference pages all read them from there. An instance takes its fields as keyword arguments.

    Example:
        >>> from typing import Literal
        >>> from pydantic import Field
        >>> from noisegraph import BaseParams
        >>> class Params(BaseParams):
        ...     amount: float = Field(0.2, ge=0, lt=1, description="Mass spread over all classes.")
        ...     reduction: Literal["mean", "sum"] = "mean"
        >>> Params(reduction="Sum")
        Params(amount=0.2, reduction='sum')
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _normalize_input(cls, value: Any, info: ValidationInfo) -> Any:
        """Read an empty nested block as its defaults and a choice in any letter case. Refuse a boolean as a number."""
        annotation: Any = cls.model_fields[info.field_name or ""].annotation
        if value is None and isinstance(annotation, type) and issubclass(annotation, BaseParams):
            return {}
        kinds = _alternatives(annotation)
        if _holds_bool(value) and kinds & {int, float} and bool not in kinds:
            raise PydanticCustomError("float_type", "Input should be a number")
        if isinstance(value, str) and value.strip().lower() in kinds:
            return value.strip().lower()
        return value


def _holds_bool(value: Any) -> bool:
    return any(map(_holds_bool, value)) if isinstance(value, list | tuple) else isinstance(value, bool)


@cache
def _alternatives(annotation: Any) -> frozenset[Any]:
    """The types and literal values in an annotation, including those inside its unions and lists."""
    origin = get_origin(annotation)
    if origin is Literal:
        return frozenset(get_args(annotation))
    if origin in (None, dict):
        return frozenset([annotation])
    return frozenset().union(*map(_alternatives, get_args(annotation)))
