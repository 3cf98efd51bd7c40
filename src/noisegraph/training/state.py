"""Walking through a method's state, whose extra parts may be nested in lists and dicts."""

from collections.abc import Callable
from typing import Any


def map_state(state: Any, replace: Callable[[Any], Any], is_leaf: Callable[[Any], bool] | None = None) -> Any:
    """A copy of `state` with each value replaced. Tuples become lists, and `is_leaf` marks dicts not to be entered."""
    if isinstance(state, dict) and not (is_leaf and is_leaf(state)):
        return {key: map_state(value, replace, is_leaf) for key, value in state.items()}
    if isinstance(state, list | tuple):
        return [map_state(value, replace, is_leaf) for value in state]
    return replace(state)
