"""What a seal pins, and finding out what has changed since.

A file is pinned by the SHA-256 of its bytes, which anyone can check. For Python code the seal also holds the digest of
its meaning, which is consulted only if the bytes differ, so a new comment changes nothing and checking stays quick.
"""

import glob
import os
import platform
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import torch

from noisegraph._version import __version__
from noisegraph.config.plugins.meaning import code_digest
from noisegraph.config.plugins.source import source_of
from noisegraph.core.garbage import gc_paused
from noisegraph.core.machine import gpu_count
from noisegraph.core.registry import Component
from noisegraph.datasets.cache import file_digest
from noisegraph.results.records import digest
from noisegraph.study.plans.sealed import SealedPlan
from noisegraph.study.record.privacy import restored
from noisegraph.study.verifier import sha256

PACKAGE = Path(__file__).parents[2]

Pins = Mapping[str, Mapping[str, str]]

_LIBRARIES = ("torch", "numpy", "scipy", "scikit-learn", "pymetis")
_NOUNS = {
    "code": "noisegraph's source file",
    "files": "The file",
    "data": "The data of",
    "libraries": "The version of",
    "hardware": "The machine's",
}
_NAMED_AT_MOST = 10


def environment() -> dict[str, dict[str, str]]:
    """All of the package counts, since its statistics decide a verdict as much as its training does."""
    libraries = {"noisegraph": __version__, "python": platform.python_version()}
    libraries |= {name: _installed_version(name) for name in _LIBRARIES}
    gpus = ", ".join(torch.cuda.get_device_name(index) for index in range(gpu_count()))
    hardware = {"system": f"{platform.system()} {platform.machine()}", "CPU": _processor(), "GPU": gpus or "none"}
    return {"libraries": libraries, "hardware": hardware, "code": digests(own_code())}  # The longest list comes last.


def _installed_version(name: str) -> str:
    try:
        return version(name)
    except PackageNotFoundError:  # pymetis is not installed on every platform.
        return "absent"


def own_code() -> dict[str, Path]:
    return {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*.py")}


def located(names: Iterable[str], base: Path) -> dict[str, Path]:
    """Files by their portable names."""
    return {name: Path(os.path.normpath(_found(name, base))) for name in names}


def _found(name: str, base: Path) -> str:
    """A word in a file's name is masked if it happens to be the author's or the host's, which differ elsewhere."""
    path, parts = restored(name, base), re.split("<user>|<host>", name)
    if len(parts) == 1 or Path(path).exists():
        return path
    matches = glob.glob("*".join(glob.escape(restored(part, base)) for part in parts))  # noqa: PTH207
    return matches[0] if len(matches) == 1 else path


def digests(files: Mapping[str, Path]) -> dict[str, str]:
    """Of those that exist. Code is small, so it is quicker to read than to look up."""
    present = {name: path for name, path in files.items() if path.is_file()}
    return {name: sha256(p.read_bytes()) if p.suffix == ".py" else file_digest(p) for name, p in present.items()}


def meanings(files: Iterable[Path]) -> dict[str, str]:
    """The digest of each Python file's meaning, by the digest of its bytes."""
    codes = [path.read_bytes() for path in files if path.suffix == ".py"]
    with gc_paused():
        return {sha256(code): code_digest(code) for code in codes}


def changed_environment(plan: SealedPlan) -> list[str]:
    now = environment()
    return changes(plan.pins, now | {"code": _by_meaning(plan, plan.pins["code"], own_code())})


def changed_files(plan: SealedPlan, files: Mapping[str, Path]) -> list[str]:
    then = {name: plan.pins["files"][name] for name in files.keys() & plan.pins["files"].keys()}
    return changes({"files": then}, {"files": _by_meaning(plan, then, files)})


def changed_plugins(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    changed = (key for key in {**then, **now} if then.get(key) != now.get(key))
    return [
        f"The file that {key.removeprefix('file ')} names has changed, or is missing."
        if key.startswith("file ")
        else f"The code of the plug-in {key} has changed, or that of a module that it imports."
        for key in changed
    ]


def plugins_of_format_1(components: Iterable[Component]) -> dict[str, str]:
    """That format pins the bytes of a plug-in's file and of the modules beside it, and no others."""
    found = {}
    for component in components:
        if source := source_of(component):
            home, main = source.main.path.parent, sha256(source.main.code)
            tops = {name: home / name.partition(".")[0] for name in source.helpers}
            beside = (name for name, top in tops.items() if top.is_dir() or top.with_suffix(".py").is_file())
            helpers = {name: sha256(source.helpers[name].code) for name in beside}
            found[component.key] = digest([main, helpers]) if helpers else main
    return found


def _by_meaning(plan: SealedPlan, then: Mapping[str, str], files: Mapping[str, Path]) -> dict[str, str]:
    """The files' digests, where one that means what it meant then keeps the digest that it had."""
    now = digests(files)
    for name in now.keys() & then.keys():
        if now[name] != then[name] and plan.meanings.get(then[name]) in meanings([files[name]]).values():
            now[name] = then[name]
    return now


def changes(then: Pins, now: Pins) -> list[str]:
    """A sentence for each difference, among the kinds of pin that `now` has."""
    found = [change for kind in now for change in _changes(kind, then[kind], now[kind])]
    more = [f"... and {len(found) - _NAMED_AT_MOST} more."] * (len(found) > _NAMED_AT_MOST)
    return found[:_NAMED_AT_MOST] + more


def git_state(folder: Path, untracked: bool = False) -> dict[str, Any] | None:
    """The commit of a checkout, and whether the folder differs from it. None if git tracks nothing there."""
    if not git(folder, "ls-files") or not (commit := git(folder, "rev-parse", "HEAD")):
        return None
    changed = git(folder, "status", "--porcelain", f"--untracked-files={'normal' if untracked else 'no'}", os.curdir)
    return {"commit": commit.strip(), "dirty": changed != ""}


def git(folder: Path, *arguments: str) -> str | None:
    """What git prints. None if it is absent or fails, as it does outside a checkout."""
    command = ["git", "--no-optional-locks", *arguments]
    try:
        return subprocess.run(command, cwd=folder, capture_output=True, check=True, text=True, errors="replace").stdout
    except (OSError, subprocess.CalledProcessError):
        return None


def _changes(kind: str, then: Mapping[str, str], now: Mapping[str, str]) -> Iterator[str]:
    for name in sorted(then.keys() | now.keys()):
        if name not in then or name not in now:
            yield f"{_NOUNS[kind]} {name} is {'new' if name in now else 'missing'}."
        elif then[name] != now[name]:
            legible = kind in ("libraries", "hardware")
            yield f"{_NOUNS[kind]} {name} " + (f"was {then[name]}, and is {now[name]}." if legible else "has changed.")


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text(encoding="utf-8").splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, None) or platform.processor() or "unknown"
