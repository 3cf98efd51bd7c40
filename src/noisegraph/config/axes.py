"""Expanding sweeps. `£[a, b]` or `{sweep: [a, b]}` is one axis of a grid, and stands for each of its items in turn."""

import math
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from noisegraph.config.document import SWEEP_MARK, KeyPath, dotted, parse_value

MAX_CELLS = 100_000


def normalized(value: Any, path: KeyPath = ()) -> Any:
    """A copy in plain lists and dicts, in which every sweep has the form `{"sweep": [...]}`."""
    if isinstance(value, str) and value.lstrip().startswith(SWEEP_MARK):
        value = parse_value(value, dotted(path))
    if isinstance(value, Mapping):
        return {str(key): normalized(item, (*path, str(key))) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [normalized(item, path) for item in value]
    if hasattr(value, "tolist"):  # It is a NumPy number or array.
        return value.tolist()
    return value.__fspath__() if hasattr(value, "__fspath__") else value


def empty_sweeps(value: Any, path: KeyPath = ()) -> Iterator[KeyPath]:
    """The paths of the sweeps that are empty, or are not given a list."""
    if is_sweep(value) and not (isinstance(value["sweep"], list) and value["sweep"]):
        yield path
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from empty_sweeps(item, (*path, key))


def count(value: Any) -> int:
    """How many values `expand` would give."""
    if is_sweep(value):
        return sum(map(count, value["sweep"]))
    if isinstance(value, dict | list):
        return math.prod(map(count, value.values() if isinstance(value, dict) else value))
    return 1


def expand(value: Any) -> list[Any]:
    """Every combination of the sweeps' items. The sweep that is written last varies fastest."""
    if is_sweep(value):
        return [choice for item in value["sweep"] for choice in expand(item)]
    if isinstance(value, dict):
        return [dict(zip(value, items, strict=True)) for items in product(*map(expand, value.values()))]
    if isinstance(value, list):
        return [list(items) for items in product(*map(expand, value))]
    return [value]


def is_sweep(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"sweep"}
