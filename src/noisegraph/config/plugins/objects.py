"""What a live class or function does, for a plug-in from a script, a notebook or a module that the user imported.

Its file may be missing, hold much else, or have been edited since it ran, so the objects themselves are read.
"""

import dis
import hashlib
import sys
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from numbers import Number
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from pydantic import BaseModel
from torch import Tensor

from noisegraph.config.plugins.imports import is_own, module_file, with_parents
from noisegraph.core.arrays import to_array
from noisegraph.results.records import digest


class Definition:
    """The code and the values that some objects reach, without entering libraries' code.

    Attributes:
        digest: Changes with any of them, but not with comments, docstrings or layout.
        modules: The names of the modules that they come from, use or import.
    """

    def __init__(self, *roots: Any) -> None:
        self.modules: set[str] = set()
        self.digest = self._digest(roots)

    def _digest(self, root: Any) -> str:
        words, waiting, seen = [], [root], dict[int, tuple[int, Any]]()
        while waiting:
            value = waiting.pop()
            if isinstance(value, Number | str | bytes | None) and not hasattr(value, "__dict__"):
                words.append(ascii(value))
            elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
                words.append(f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}")
            elif isinstance(value, set | frozenset):  # Their order differs from one process to the next.
                words += sorted(map(self._digest, value))
            elif id(value) in seen:
                words.append(f"as {seen[id(value)][0]}")
            else:
                if not isinstance(value, tuple):  # Whether two equal tuples are one object is up to the compiler.
                    seen[id(value)] = len(seen), value  # Kept, so that no other value takes its id.
                parts = self._parts(value)
                words.append(f"{type(value).__name__} of {len(parts)}")
                waiting += parts
        return digest(words)

    def _parts(self, value: Any) -> list[Any]:
        match value:
            case ModuleType():
                self.modules.add(value.__name__)
                return [value.__name__]
            case type():
                return self._of_class(value)
            case FunctionType():
                return self._of_function(value)
            case CodeType():
                return _instructions(value)
            case Tensor():
                return [to_array(value.float() if value.dtype.itemsize < 4 else value)]
            case property():
                return [value.fget, value.fset]
            case cached_property():
                return [value.func]
            case dict():
                return [*value, *value.values(), getattr(value, "__dict__", None)]
            case tuple() | list():
                return list(value)
        if isinstance(value, staticmethod | classmethod) or "__wrapped__" in getattr(value, "__dict__", ()):
            return [value.__wrapped__]
        # Any other object is what pickle would rebuild it from. A lock or an open file is only its class.
        with suppress(Exception):
            recipe = value.__reduce_ex__(4)
            return [list(part) if isinstance(part, Iterator) else part for part in recipe]
        return [type(value)]

    def _of_class(self, value: type) -> list[Any]:
        if not self._enters(value.__module__):
            return [value.__qualname__]
        own = {name: part for name, part in vars(value).items() if name[:2] != "__" or isinstance(part, FunctionType)}
        fields = value.model_fields if issubclass(value, BaseModel) else {}
        return [value.__bases__, own, {name: [field.default, field.default_factory] for name, field in fields.items()}]

    def _of_function(self, value: FunctionType) -> list[Any]:
        enclosed = []
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # The variable has not been assigned yet.
                enclosed.append(cell.cell_contents)
        if not self._enters(value.__globals__.get("__name__", "__main__")):
            # A library's decorator holds the user's function.
            return [value.__qualname__, [part for part in enclosed if isinstance(part, FunctionType | Number)]]
        steps = list(_all_steps(value.__code__))
        self.modules |= {name for step in steps if step.opname == "IMPORT_NAME" for name in with_parents(step.argval)}
        # `self.config` is an attribute, and has nothing to do with a notebook's variable `config`.
        names = [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
        used = [value.__globals__.get(name) for name in names if name[:2] != "__"]
        attributes = [step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")]
        for module in (part for part in (*used, *enclosed) if isinstance(part, ModuleType)):
            if is_users(module.__name__):
                used += [vars(module).get(name) for name in attributes if name[:2] != "__"]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, used, enclosed]

    def _enters(self, module: str) -> bool:
        if entered := is_users(module):
            self.modules.add(module)
        return entered


def is_users(module: str) -> bool:
    """Whether a module is a script, a notebook or a file of the user's."""
    if file := module_file(module):
        return module == "__main__" or is_own(str(file))
    return module == "__main__" or not getattr(sys.modules.get(module), "__spec__", None)


def _instructions(code: CodeType) -> list[Any]:
    """The bytecode, without what only marks a line, and with jumps counted in instructions."""
    bytecode = dis.Bytecode(code)
    steps = [step for step in bytecode if step.opname not in ("NOP", "EXTENDED_ARG")]
    offsets = [step.offset for step in steps]
    jumps = {*dis.hasjrel, *dis.hasjabs}
    listed = [(s.opname, bisect_left(offsets, s.argval) if s.opcode in jumps else s.argval) for s in steps]
    guarded = [[bisect_left(offsets, place) for place in entry[:3]] for entry in bytecode.exception_entries]  # type: ignore[attr-defined]
    return [code.co_varnames, code.co_argcount, *listed, *guarded]


def _all_steps(code: CodeType) -> Iterator[dis.Instruction]:
    """The instructions of a function and of those defined inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _all_steps(constant)
