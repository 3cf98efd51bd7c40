"""Rules on which settings go together, kept as data so that a web form can apply them too.

A rule reads *facts*: the settings of one cell under dotted keys (`model.heads`, `gcod_params.batch_size`),
and the traits of its components under `traits.<kind>.` (`traits.method.minibatch`).
"""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

Operator = Literal["==", "!=", "<", "<=", ">", ">=", "in", "not in", "not divisible by", "shorter than"]

_NEEDS_VALUES: dict[Operator, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "not divisible by": lambda a, b: a % b != 0,
    "shorter than": lambda a, b: len(a) < b,
}
_ACCEPTS_NULL: dict[Operator, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "in": lambda a, b: a in b,
    "not in": lambda a, b: a not in b,
}


@dataclass(frozen=True)
class Fact:
    """The right side of a condition, where that is another fact and not a constant."""

    key: str
    plus: int = 0


Condition = tuple[str, Operator, Any]


@dataclass(frozen=True)
class Rule:
    """Applies when all its conditions hold. In `message`, `{some.key}` stands for that fact."""

    level: Literal["error", "warning"]
    message: str
    when: tuple[Condition, ...]

    def applies(self, facts: Mapping[str, Any]) -> bool:
        return all(_holds(condition, facts) for condition in self.when)

    def may_apply(self, facts: Mapping[str, Any]) -> bool:
        """Whether it could apply once more facts are known."""
        return all(
            _holds((key, name, right), facts)
            for key, name, right in self.when
            if key in facts and (not isinstance(right, Fact) or right.key in facts)
        )

    def explain(self, facts: Mapping[str, Any]) -> str:
        return re.sub(r"\{([\w.]+)\}", lambda match: str(facts.get(match[1])), self.message)


def refuse(message: str, *when: Condition) -> Rule:
    return Rule("error", message, when)


def warn(message: str, *when: Condition) -> Rule:
    return Rule("warning", message, when)


def _holds(condition: Condition, facts: Mapping[str, Any]) -> bool:
    key, name, right = condition
    left = facts.get(key)
    if isinstance(right, Fact):
        other = facts.get(right.key)
        right = other + right.plus if right.plus and other is not None else other
    if name in _ACCEPTS_NULL:
        return _ACCEPTS_NULL[name](left, right)
    return left is not None and right is not None and _NEEDS_VALUES[name](left, right)
