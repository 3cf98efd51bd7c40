"""Validation errors in words that name the key, the value and the fix."""

import re
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from noisegraph.config.document import KeyPath, dotted
from noisegraph.config.spec import BLOCKS, Options
from noisegraph.core.errors import suggest

ConfigProblem = tuple[KeyPath, str]
"""A mistake in a config: the path of its key, and a message."""

_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
_NUMERIC = ("int_", "float_", "greater_than", "less_than", "finite_number")


def explain(error: ValidationError, model: type[BaseModel], block: KeyPath) -> Iterator[ConfigProblem]:
    """Turn pydantic's error about the block at the path `block` into one problem for each key that is wrong."""
    details: dict[tuple[KeyPath, type[BaseModel]], list[Any]] = {}
    for detail in error.errors():
        details.setdefault(_locate(detail["loc"], model), []).append(detail)
    for (keys, owner), (first, *others) in details.items():
        path = (*block, *keys)
        field = owner.model_fields.get(str(keys[-1])) if keys else None
        if first["type"] == "extra_forbidden":
            yield path, unknown_key(path, list(owner.model_fields))
        elif first["type"] == "missing" and field and len(first["loc"]) == len(keys):
            example = f", such as {field.examples[0]}" if field.examples else ""
            yield path, f"{dotted(path)} is missing. Give it a value{example}."
        else:
            verb = "holds" if any(isinstance(part, int) for part in first["loc"]) else "is"
            expected = " or ".join(dict.fromkeys(_expected(detail, field) for detail in (first, *others)))
            hint = _hint(first["input"], field)
            yield path, f"{dotted(path)} {verb} {_shown(first['input'])}, but it should be {expected}.{hint}"


def unknown_key(path: KeyPath, valid: list[str]) -> str:
    """The message for a key that is not among the `valid` ones of its block, with the likeliest fix."""
    key = str(path[-1])
    if "\u00a0" in key:
        return f"{key.strip()} is beside a non-breaking space, which YAML does not take for a space. Type it again."
    places = [f"under {name}" for name, model in BLOCKS.items() if key in model.model_fields]
    places += ["at the top level"] * (key in Options.model_fields or key in BLOCKS)
    fix = f"It belongs {' or '.join(places)}: check the indentation." if places else suggest(key.lower(), valid)
    if in_other_case := [name for name in valid if name.lower() == key.lower()]:
        fix = f"Did you mean '{in_other_case[0]}'?"
    return f"{dotted(path)} is not a setting. {fix}"


def _locate(location: KeyPath, model: type[BaseModel]) -> tuple[KeyPath, type[BaseModel]]:
    """The keys in an error's location, without list positions and union members, and the model of the last key."""
    field = model.model_fields.get(str(location[0])) if len(location) > 1 else None
    if field and isinstance(inner := field.annotation, type) and issubclass(inner, BaseModel):
        keys, owner = _locate(location[1:], inner)
        return (location[0], *keys), owner
    return location[:1], model


def _expected(detail: Any, field: FieldInfo | None) -> str:
    """The words that complete "it should be …" for one of pydantic's errors."""
    kind = detail["type"]
    if kind in ("model_type", "dict_type"):
        return "a block of `key: value` lines"
    if kind == "string_pattern_mismatch" and field and field.examples:
        return f"like one of these: {', '.join(field.examples)}"
    if kind == "string_type":
        example = field and (field.examples[0] if field.examples else field.default)
        return f"text, such as {example}" if isinstance(example, str) else "text"
    if kind in ("list_type", "tuple_type"):
        example = field and field.default
        return "a list in square brackets" + (f", such as {example}" if example and isinstance(example, list) else "")
    if kind.startswith("bool_"):
        return "true or false"
    if not (kind.startswith(_NUMERIC) and field) or any(isinstance(part, int) for part in detail["loc"]):
        return detail["msg"].removeprefix("Value error, ").removeprefix("Input should be ").rstrip(".")
    noun = "a whole number" if int in (field.annotation, *get_args(field.annotation)) else "a number"
    limits = [
        f"{words} {getattr(rule, name)}"
        for rule in field.metadata
        for name, words in _BOUNDS.items()
        if getattr(rule, name, None) is not None
    ]
    example = field.examples[0] if field.examples else field.default
    such_as = f", such as {example}" if isinstance(example, int | float) else ""
    return noun + (f" that is {' and '.join(limits)}" if limits else "") + such_as


def _hint(value: Any, field: FieldInfo | None) -> str:
    kind: Any = field.annotation if field else None
    if isinstance(value, list) and kind and not re.search("list|tuple", str(kind)):
        return " To try each in turn, write £[a, b] or {sweep: [a, b]}."
    if kind is str and type(value) in (int, float):
        return " Put a name that looks like a number in quotes."
    return ""


def _shown(value: Any) -> str:
    text = "empty" if value is None else str(value).lower() if isinstance(value, bool) else repr(value)
    return text if len(text) <= 60 else text[:57] + "..."
