"""Reading YAML strictly, and keeping the line of every key for error messages."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from noisegraph.core.errors import InputError

MAX_BYTES = 10_000_000
SWEEP_MARK = "£["

KeyPath = tuple[str | int, ...]

# `£[a, b]` becomes a tagged list, so that YAML's own parser reads it at any depth and in any context.
_TAG = "!sweep"
_TAGGED = f"{_TAG} ["


@dataclass(frozen=True)
class Document:
    """Settings as written, and where they came from."""

    content: dict[str, Any]
    source: Path | None = None
    lines: dict[KeyPath, int] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        """The folder to which its paths are relative."""
        return self.source.parent if self.source else Path()

    def place(self, path: KeyPath) -> str:
        """The `file:line: ` that starts a message about a key. A key that is not in the file gets its parent's line."""
        while path and path not in self.lines:
            path = path[:-1]
        line = f":{self.lines[path]}" if self.lines.get(path) else ""
        return f"{self.source}{line}: " if self.source else ""


def read_document(path: Path, *, verbatim: bool = False) -> Document:
    """Read a YAML file of settings. With `verbatim`, numbers and booleans stay the text that was typed."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
        if len(raw) > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB.")
        text = raw.decode("utf-8-sig")
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. `noisegraph init` writes a config to start from.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text. Save the file with the UTF-8 encoding.") from None

    content, lines = _parse(text, str(path), _Verbatim if verbatim else _Loader)
    if not content:
        raise InputError(f"{path} is empty. `noisegraph init` writes a config to start from.")
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `key: value` lines, such as `seed: 42`.")
    return Document(content, path, lines)


def parse_value(text: str, source: str) -> Any:
    """One YAML value, in which a sweep comes back as `{"sweep": [...]}`."""
    return _parse(text, source)[0]


class _Loader(yaml.SafeLoader):
    """PyYAML's safe loader with sweeps added. Unlike in YAML 1.1, 010 is ten, and dates and times stay text."""

    def integer(self, node: yaml.ScalarNode) -> int | str:
        return int(node.value) if re.fullmatch(r"[-+]?\d+(_\d+)*", node.value) else node.value

    def text(self, node: yaml.ScalarNode) -> str:
        return node.value.replace(_TAGGED, SWEEP_MARK)

    def sweep(self, node: yaml.SequenceNode) -> dict[str, list[Any]]:
        return {"sweep": self.construct_sequence(node, deep=True)}


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.integer)
_Loader.add_constructor("tag:yaml.org,2002:str", _Loader.text)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.text)
_Loader.add_constructor(_TAG, _Loader.sweep)


class _Verbatim(_Loader):
    """A loader that leaves numbers and booleans as text."""


for _kind in ("int", "float", "bool"):
    _Verbatim.add_constructor(f"tag:yaml.org,2002:{_kind}", _Loader.text)


def _parse(text: str, source: str, reader: type[_Loader] = _Loader) -> tuple[Any, dict[KeyPath, int]]:
    if garbled := re.search(r"^[^#\n]*(Â£|�)\[", text, re.MULTILINE):
        line = text.count("\n", 0, garbled.start()) + 1
        raise InputError(
            f"{source}:{line}: '{garbled[1]}[' is what '£[' becomes in the wrong encoding. "
            "Correct it and save the file as UTF-8, or write {sweep: [a, b]}."
        )
    try:
        loader = reader(re.sub(r"£ *\[", _TAGGED, text))
        if (root := loader.get_single_node()) is None:
            return None, {}
        if _expanded_size(root, {}) > MAX_BYTES:
            raise InputError(f"{source}: its aliases expand past the limit of {MAX_BYTES // 10**6} MB.")
        lines = dict(_key_lines(root, (), source, set()))
        return loader.construct_document(root), lines
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax_message(error, text, source)) from None
    except yaml.YAMLError as error:
        raise InputError(f"{source} is not text in the UTF-8 encoding: {error}") from None
    except RecursionError:
        raise InputError(f"{source} is nested too deeply, or has an alias that contains itself.") from None
    except InputError:
        raise
    except (ValueError, KeyError) as error:
        raise InputError(f"{source} holds a value that YAML cannot read: {error}") from None


def _syntax_message(error: yaml.MarkedYAMLError, text: str, source: str) -> str:
    mark = error.problem_mark or error.context_mark
    index = mark.line if mark else 0
    if "\t" in "".join(text.split("\n")[index : index + 1]):
        return f"{source}:{index + 1}: YAML does not allow a tab here. Use spaces."
    if spaces := re.search(r"^[^#\n]*\u00a0", text, re.MULTILINE):
        line = text.count("\n", 0, spaces.start()) + 1
        return f"{source}:{line}: YAML does not take a non-breaking space for a space. Type this line's spaces again."
    context = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
    return f"{source}:{index + 1}: this is not valid YAML: {error.problem}{context}."


def _expanded_size(node: yaml.Node, known: dict[int, int]) -> int:
    """Count the characters that a node would take if its aliases were written out. `known` caches the counts."""
    if isinstance(node, yaml.ScalarNode):
        return len(node.value) + 2
    if id(node) not in known:
        children = [part for pair in node.value for part in pair] if node.id == "mapping" else node.value  # type: ignore[attr-defined]
        known[id(node)] = 2 + sum(_expanded_size(child, known) for child in children)
    return known[id(node)]


def _key_lines(node: yaml.Node, path: KeyPath, source: str, visited: set[int]) -> Iterator[tuple[KeyPath, int]]:
    """The line of each key, refusing a key that is given twice."""
    if id(node) in visited:
        return
    visited.add(id(node))
    if isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            yield from _key_lines(item, (*path, index), source, visited)
    elif isinstance(node, yaml.MappingNode):
        seen: dict[str, int] = {}
        for key, value in node.value:
            name, line = str(key.value), key.start_mark.line + 1
            if name in seen:
                raise InputError(
                    f"{source}:{line}: {dotted((*path, name))} is given twice, first on line {seen[name]}. "
                    "Keep one, or sweep both with £[a, b]."
                )
            seen[name] = line
            yield (*path, name), line
            yield from _key_lines(value, (*path, name), source, visited)


def dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))
