"""Choosing the files to pin for a command arm: its code and settings, but not its outputs, data or libraries."""

import glob
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path

from noisegraph.config.plugins.imports import File, imported_files, imported_names
from noisegraph.core.errors import InputError
from noisegraph.study.pinning.pins import git
from noisegraph.study.plans.sealed import Command
from noisegraph.study.verifier import LOG, SCRIPT

_CODE = re.compile(r"\.(py|pyx|pxd|sh|bash|r|jl|m|lua|pl|js|java|scala|go|rs|c|cc|cpp|cu|h|hpp|cuh)$", re.IGNORECASE)
# Commands also write their results in these formats. So such a file is pinned only if its own name, or that of its
# top folder, matches `_SETTINGS_NAME`.
_SETTINGS_TYPES = (".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".gin")
_SETTINGS_NAME = re.compile(r"(conf|configs?|cfgs?|settings|params|hparams)(\.\w+)?", re.IGNORECASE)
# Folders that are not searched. Experiment loggers put copies of scripts there. An imported module is pinned anyway.
_NOT_SOURCE = re.compile(
    r"\..*|__pycache__|node_modules|(site|dist)-packages|build|dist"
    r"|out|outputs?|results?|runs|logs?|checkpoints|wandb|mlruns|lightning_logs"
)


def of_command(arm: str, command: Command, folder: Path) -> set[Path]:
    """The files in its arguments and under `pin`, its folder's source files, and the modules that those import."""
    named = {folder / argument for argument in command.args}
    values = (argument.partition("=")[2] for argument in command.args)
    named |= {folder / value for value in values if _CODE.search(value) or value.endswith(_SETTINGS_TYPES)}
    named = {_normal(path) for path in named if os.path.isfile(path)}  # noqa: PTH113  (pathlib raises on a long name)
    for pattern in command.pin:
        if not (found := _matching([pattern], folder)):
            raise InputError(f"The arm '{arm}' pins '{pattern}', but {folder} holds no such file.")
        named |= found

    searched = [folder / part for part in command.env.get("PYTHONPATH", "").split(os.pathsep) if part]
    walked = {file for root in {folder, *map(_normal, searched)} for file in _walk(root)}
    unpinned = _matching(command.unpin, folder) - named
    files = (named | walked) - unpinned
    files |= {_normal(module) for file in files if file.suffix == ".py" for module in imported_files(file)}
    files |= set(new_modules(files, folder, ()))
    return files - unpinned


def new_modules(pinned: Collection[Path], folder: Path, unpinned: Iterable[str]) -> list[Path]:
    """The unpinned modules that lie beside the pinned ones and that an import could pick up, such as a new `random.py`.

    Any other new script cannot change a run.
    """
    scripts = {path for path in pinned if path.suffix == ".py"}
    found = [
        (name, file)
        for place in {folder, *(script.parent for script in scripts)}
        for name, file in _modules_in(place)
        if file not in scripts
    ]
    if not (scripts and found):
        return []
    dotted = (name for script in scripts if script.is_file() for name in imported_names(File.read(script)))
    imported = {name.rpartition(".")[2] for name in dotted} | {script.stem for script in scripts} | _installed_names()
    # A package may import whatever lies in its folder.
    new = {file for name, file in found if name in imported or file.with_name("__init__.py") in scripts}
    return sorted(new - _matching(unpinned, folder))


def _walk(root: Path) -> Iterator[Path]:
    """The code and settings files under a folder, skipping git-ignored files, virtual environments and records."""
    # With --directory, git lists an ignored folder by its name and does not search it.
    listed = git(root, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory") or ""
    ignored = {root / name for name in listed.split("\0")} - {root}
    for place, folders, names in os.walk(root):
        here = Path(place)
        is_environment, is_record = "pyvenv.cfg" in names or "conda-meta" in folders, LOG in names and SCRIPT in names
        if here != root and (is_environment or is_record):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not _NOT_SOURCE.fullmatch(name) and here / name not in ignored]
        files = (here / name for name in names if _CODE.search(name) or _holds_settings(root, here, name))
        yield from (file for file in files if file.name[0] != "." and file not in ignored and file.is_file())


def _holds_settings(root: Path, folder: Path, name: str) -> bool:
    return name.endswith(_SETTINGS_TYPES) and bool(_SETTINGS_NAME.fullmatch((*folder.parts, name)[len(root.parts)]))


def _matching(patterns: Iterable[str], folder: Path) -> set[Path]:
    """The files that match the patterns, or lie in folders that do. `__pycache__` and `.git` change by themselves."""
    found = (folder / name for one in patterns for name in glob.glob(one, root_dir=folder, recursive=True))  # noqa: PTH207
    files = (file for path in found for file in (path, *path.rglob("*")) if file.is_file())
    return {_normal(file) for file in files if not {"__pycache__", ".git"} & set(file.parts)}


def _modules_in(folder: Path) -> Iterator[tuple[str, Path]]:
    """The name and the file of each module or package that lies directly in a folder."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if (name := entry.name.removesuffix(".py")).isidentifier():
                file = folder / name / "__init__.py" if name == entry.name else folder / entry.name
                if os.path.isfile(file):  # noqa: PTH113  (pathlib raises on a folder that we may not enter)
                    yield name, file


@cache
def _installed_names() -> set[str]:
    """The modules that a library might import. Python would prefer a file of such a name in the script's folder."""
    return {*sys.stdlib_module_names, *packages_distributions(), "sitecustomize"}


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))
