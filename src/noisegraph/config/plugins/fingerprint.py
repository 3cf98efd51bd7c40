"""Digests that change with all that a plug-in's results depend on, so that its stored runs count as stale."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from noisegraph.config.plugins.imports import File, module_file, own_folders, own_modules
from noisegraph.config.plugins.meaning import code_digest
from noisegraph.config.plugins.objects import Definition, is_users
from noisegraph.config.plugins.source import source_of
from noisegraph.core.files import user_path
from noisegraph.core.registry import Component
from noisegraph.datasets.cache import file_digest
from noisegraph.params import BaseParams
from noisegraph.results.records import digest


def plugin_digest(component: Component) -> str:
    """The digest of a plug-in's code and of the user's modules that it imports. Comments and layout do not count."""
    if source := source_of(component):
        return digest([code_digest(source.main.code), _meanings(source.helpers)])
    name = component.target.__module__
    if not is_users(name) and (installed := module_file(name)):
        # Of an installed plug-in, the modules of its own package count, and those of other libraries do not.
        root = installed.parents[name.count(".") + File.read(installed).is_package]
        return digest(_meanings(own_modules([name], [root], within=name.partition(".")[0])))
    definition = Definition(component.target, component.params)
    return digest([definition.digest, _meanings(own_modules(definition.modules, own_folders()))])


def named_files(component: Component, params: BaseParams) -> dict[str, str]:
    """The digest of the files that each of a plug-in's parameters names, under the parameter's key.

    A relative path is tried from the working folder and from the plug-in's own.
    """
    home = module_file(component.target.__module__)
    starts = dict.fromkeys([Path.cwd(), *([home.resolve().parent] if home else [])])
    digests = {}
    for key, value in params.model_dump().items():
        files = [file for path in _paths(value) for start in starts for file in _files_at(path, start)]
        if contents := list(dict.fromkeys((file.name, file_digest(file)) for file in files)):
            digests[f"{component.block}.{key}"] = digest(contents)
    return digests


def _meanings(modules: Mapping[str, File]) -> dict[str, str]:
    return {name: code_digest(file.code) for name, file in modules.items()}


def _paths(value: Any) -> Iterator[str | Path]:
    if isinstance(value, str | Path):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths(item)


def _files_at(path: str | Path, start: Path) -> list[Path]:
    """A bare word, such as "results", may name a folder by chance, and "." names far more than an input."""
    place = start / user_path(path)
    if os.path.isfile(place):  # noqa: PTH113  (pathlib raises on a text that is too long for a name)
        return [place]
    meant = isinstance(path, Path) or "/" in path or os.sep in path
    if meant and os.path.isdir(place) and not start.is_relative_to(place.resolve()):  # noqa: PTH112
        return sorted(file for file in place.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    return []
