"""Finding the user's own modules that a file imports, as opposed to the installed libraries."""

import ast
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from pathlib import Path

from noisegraph.config.plugins.meaning import parse
from noisegraph.core.errors import InputError

_NOT_THE_USERS = (Path(sysconfig.get_path("stdlib")).resolve(), Path(__file__).resolve().parents[2])


@dataclass(frozen=True)
class File:
    """A module's source, as it was at one moment."""

    path: Path
    code: bytes

    @classmethod
    def read(cls, path: Path) -> "File":
        try:
            return cls(path, path.read_bytes())
        except OSError as error:
            raise InputError(f"The plug-in {path} cannot be read: {error.strerror}.") from None

    @property
    def is_package(self) -> bool:
        return self.path.name == "__init__.py"


@lru_cache(maxsize=4096)
def is_own(path: str) -> bool:
    """Whether a file or a folder is the user's, and no part of Python, noisegraph or an installed library."""
    place = Path(path).resolve()
    installed = {"site-packages", "dist-packages"} & set(place.parts)
    return not installed and not any(map(place.is_relative_to, _NOT_THE_USERS))


def module_file(name: str) -> Path | None:
    """The source file of a module that has been imported."""
    file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
    return Path(file) if isinstance(file, str) and file.endswith(".py") and os.path.isfile(file) else None  # noqa: PTH113


def imported_files(script: Path) -> list[Path]:
    """The user's modules that a script would import if another process ran it."""
    main = File.read(script)
    folders = [script.resolve().parent, *added_folders(main)]
    # Their order is not known, so each folder gets a turn at coming first.
    found = (own_modules(imported_names(main), [first, *folders], loaded=False) for first in folders)
    return list(dict.fromkeys(file.path for modules in found for file in modules.values()))


def added_folders(file: File) -> list[Path]:
    """The folders that a file seems to add to `sys.path`.

    The file is not run, so each text in such a statement is tried from every folder that it might start from. A
    wrong guess does no harm, as only the modules that are also imported count.
    """
    home = file.path.resolve().parent
    guesses = product([home, *home.parents[:3]], _path_edits(file.code))
    added = (Path(os.path.normpath(start / text)) for start, text in guesses)
    return list(dict.fromkeys(filter(os.path.isdir, added)))


def own_modules(
    names: Iterable[str], folders: Sequence[Path], loaded: bool = True, within: str | None = None
) -> dict[str, File]:
    """The modules of these names that lie in the folders, and all that they import in turn, by dotted name.

    Args:
        loaded: A module of the user's that this process has imported from some other folder counts too.
        within: Follow only the modules of this package.
    """
    found, waiting, folders = dict[str, File](), list(names), list(folders)
    seen = set[str]()
    while waiting:
        package = (name := waiting.pop()).partition(".")[0]
        if name in seen or package in ("noisegraph", "__main__") or within not in (None, package):
            continue
        seen.add(name)
        places = (folder.joinpath(*name.split(".")) for folder in folders)
        paths = (path for place in places for path in (place / "__init__.py", Path(f"{place}.py")))
        path = next(filter(os.path.isfile, paths), None)
        if not path and loaded and (imported := module_file(name)) and is_own(str(imported)):
            path = imported
        if path:
            file = found[name] = File.read(path)
            waiting += imported_names(file, name if file.is_package else name.rpartition(".")[0])
            folders += [folder for folder in added_folders(file) if folder not in folders]
    return found


def own_folders() -> list[Path]:
    """The folders on `sys.path` that are the user's."""
    return [path for path in (Path(entry).resolve() for entry in sys.path) if is_own(str(path))]


def imported_names(file: File, package: str = "") -> Sequence[str]:
    """Every name that the file imports and that may be a module, even inside a function or by `import_module`."""
    return _imported_names(file.code, package)


def with_parents(name: str) -> Iterator[str]:
    """A dotted name, and the names of the packages that hold it."""
    while name:
        yield name
        name = name.rpartition(".")[0]


@lru_cache(maxsize=4096)
def _imported_names(code: bytes, package: str) -> Sequence[str]:
    names: list[str] = []
    for node in ast.walk(parse(code) or ast.Pass()):
        match node:
            case ast.Import():
                names += (alias.name for alias in node.names)
            case ast.ImportFrom():
                start = [package.rsplit(".", node.level - 1)[0] if node.level else None, node.module]
                names += (".".join(filter(None, [*start, alias.name])) for alias in node.names)
            case ast.Call(args=[ast.Constant(value=str(name)), *_]):
                names += [name] * ast.unparse(node.func).endswith(("import_module", "__import__"))
    return [parent for name in names for parent in with_parents(name)]


@lru_cache(maxsize=4096)
def _path_edits(code: bytes) -> Sequence[str]:
    """For each statement that changes `sys.path`, its texts joined as a path, with variables filled in."""
    if b"sys" not in code and b"addsitedir" not in code:
        return []
    nodes = list(ast.walk(parse(code) or ast.Pass()))
    variables = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}

    def texts(node: ast.AST, depth: int = 0) -> Iterator[str]:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
        elif isinstance(node, ast.Name) and node.id in variables and depth < 4:
            yield from texts(variables[node.id], depth + 1)
        for child in ast.iter_child_nodes(node):
            yield from texts(child, depth)

    statements = [node for node in nodes if isinstance(node, ast.Expr | ast.Assign | ast.AugAssign)]
    edits = [list(texts(node)) for node in statements if ast.unparse(node).startswith(("sys.path", "site.addsitedir"))]
    # A text such as "/../lib" is added to a folder's name, so it is tried as a relative path too.
    return [path for parts in edits for path in (*parts, "/".join([".", *parts]))]
