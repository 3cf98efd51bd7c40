"""A plug-in's file and the user's modules that it imports, read at one moment.

What runs is this copy, so it is also what is digested and what a worker without the files receives.
"""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from noisegraph.config.plugins.imports import (
    File,
    added_folders,
    imported_names,
    own_folders,
    own_modules,
    with_parents,
)
from noisegraph.core.registry import Component


@dataclass(frozen=True)
class PluginSource:
    """`helpers` holds the imported modules by their dotted names."""

    main: File
    helpers: Mapping[str, File]


def source_of(component: Component) -> PluginSource | None:
    """None unless the component comes from a file under `plugins`."""
    return getattr(sys.modules.get(component.target.__module__), "__source__", None)


def read_source(path: Path, others: Mapping[str, Path] | None = None) -> PluginSource:
    """`others` are modules that no import statement names, but that the plug-in is known to load."""
    main = File.read(path)
    helpers = {name: File.read(other) for name, other in (others or {}).items() if other.is_file()}
    names = [name for file in (main, *helpers.values()) for name in imported_names(file)]
    helpers |= own_modules(names, [*own_folders(), path.parent, *added_folders(main)])
    for name, file in list(helpers.items()):
        # A folder without an __init__.py is a package too, which a worker without the files must be able to import.
        folders = file.path.parents[file.is_package :]
        for package, folder in zip(with_parents(name.rpartition(".")[0]), folders, strict=False):
            helpers.setdefault(package, File(folder / "__init__.py", b""))
    return PluginSource(main, helpers)
