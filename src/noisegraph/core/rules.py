"""Rules on which settings go together. They are data and not code, so that the builder's page can apply them too.

A rule reads the *facts* of one cell, which have dotted keys:

- each setting, as in `model.heads` or `gcod_params.batch_size`, except the top-level `seed`;
- whether the config spells a setting out, as in `given.noise.rate`;
- the traits of the chosen components, as in `traits.method.minibatch`.
"""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

Comparison = Literal["==", "!=", "<", "<=", ">", ">=", "in", "not in", "not divisible by", "shorter than"]

_COMPARISONS: dict[Comparison, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "not divisible by": lambda a, b: a % b != 0,
    "shorter than": lambda a, b: len(a) < b,
    "==": operator.eq,
    "!=": operator.ne,
    "in": lambda a, b: a in b,
    "not in": lambda a, b: a not in b,
}
_ACCEPTS_NULL = {"==", "!=", "in", "not in"}  # The others are false if either side is null.


@dataclass(frozen=True)
class Fact:
    """The right side of a condition that compares two facts. Its value is the fact under `key`, plus `plus`."""

    key: str
    plus: int = 0


Condition = tuple[str, Comparison, Any]
"""The key of a fact, a comparison, and a constant or a `Fact`, as in `("model.heads", ">", 1)`."""


@dataclass(frozen=True)
class Rule:
    """An error or a warning for cells that meet all its conditions. `{some.key}` in `message` stands for that fact."""

    level: Literal["error", "warning"]
    message: str
    when: tuple[Condition, ...]

    def applies(self, facts: Mapping[str, Any]) -> bool:
        for key, comparison, right in self.when:
            left = facts.get(key)
            if isinstance(right, Fact):
                other = facts.get(right.key)
                right = other + right.plus if right.plus and other is not None else other
            if (left is None or right is None) and comparison not in _ACCEPTS_NULL:
                return False
            if not _COMPARISONS[comparison](left, right):
                return False
        return True

    def explain(self, facts: Mapping[str, Any]) -> str:
        return re.sub(r"\{([\w.]+)\}", lambda match: str(facts.get(match[1])), self.message)


def refuse(message: str, *when: Condition) -> Rule:
    return Rule("error", message, when)


def warn(message: str, *when: Condition) -> Rule:
    return Rule("warning", message, when)
