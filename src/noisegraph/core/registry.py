"""The tables of named components: methods, backbones, noise types, datasets and samplers."""

import importlib
import inspect
import pkgutil
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, get_args

from noisegraph.core.errors import InputError, suggest
from noisegraph.core.rules import Rule
from noisegraph.params import BaseParams

Kind = Literal["method", "backbone", "noise", "dataset", "sampler"]


@dataclass(frozen=True)
class Component:
    """One named choice in a config.

    Attributes:
        target: The class or function that does the work. Its docstring describes the component.
        params: Its own settings, which a config gives in the top-level block `<name>_params`.
        traits: Plain facts about it, for rules, listings and the manifest.
        rules: What it refuses or warns about when it is chosen.
        revision: For a built-in one, a number that rises whenever its results change by more than rounding. Stored
            runs that used an earlier revision are stale.
    """

    kind: Kind
    name: str
    target: Any
    params: type[BaseParams] = BaseParams
    traits: Mapping[str, Any] = field(default_factory=dict)
    rules: Sequence[Rule] = ()
    revision: int = 1

    @property
    def key(self) -> str:
        """Its name in a run's log, such as "method gce"."""
        return f"{self.kind} {self.name}"

    @property
    def description(self) -> str:
        return inspect.cleandoc(self.target.__doc__ or "")

    @property
    def summary(self) -> str:
        return " ".join(self.description.partition("\n\n")[0].split())

    @cached_property
    def block(self) -> str:
        """The key of its settings in a config, or "" if it can have none."""
        return f"{self.name}_params" if self.params.model_fields or self.kind == "method" else ""

    @property
    def built_in(self) -> bool:
        return self.target.__module__.startswith("noisegraph.")


COMPONENTS: dict[Kind, dict[str, Component]] = {kind: {} for kind in get_args(Kind)}

_looked_up: ContextVar[list[Component] | None] = ContextVar("looked_up", default=None)


def register(component: Component) -> None:
    """Add a component. A plug-in may replace itself, as a notebook cell run twice does, but no built-in."""
    kind, name = component.kind, component.name
    if not re.fullmatch(r"\S(.*\S)?", name) or name != name.lower():
        raise InputError(f"The {kind} name {name!r} must be in lower case, with no space at either end.")
    if name in COMPONENTS[kind] and COMPONENTS[kind][name].built_in:
        raise InputError(f"'{name}' is a built-in {kind}. Give yours another name.")
    if not (isinstance(component.params, type) and issubclass(component.params, BaseParams)):
        raise InputError(f"The parameters of the {kind} '{name}' must be a subclass of noisegraph.BaseParams.")
    for other in (table[name] for each, table in COMPONENTS.items() if each != kind and name in table):
        if other.block and component.block:
            raise InputError(f"The {other.kind} '{name}' already reads {other.block}. Give your {kind} another name.")
    COMPONENTS[kind][name] = component


def lookup(kind: Kind, name: str) -> Component:
    """The component of that name, in any letter case."""
    key = name.strip().lower()
    if key not in COMPONENTS[kind]:
        noun = "noise type" if kind == "noise" else kind
        raise InputError(f"There is no {noun} named '{name}'. {suggest(key, COMPONENTS[kind])}")
    if (found := _looked_up.get()) is not None and COMPONENTS[kind][key] not in found:
        found.append(COMPONENTS[kind][key])
    return COMPONENTS[kind][key]


@contextmanager
def recording_lookups(found: list[Component]) -> Iterator[None]:
    """List the components that the block looks up, such as a second backbone that a method asks for by name."""
    token = _looked_up.set(found)
    try:
        yield
    finally:
        _looked_up.reset(token)


def import_folder(package: str, path: Iterable[str]) -> None:
    """Import every public module of a package, so that each registers its components."""
    for module in pkgutil.iter_modules(path):
        if not module.name.startswith("_"):
            importlib.import_module(f"{package}.{module.name}")
