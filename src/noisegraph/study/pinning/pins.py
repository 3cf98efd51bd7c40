"""Computing the digests and versions that a seal pins, and describing in sentences which of them have changed since.

A file is pinned by the SHA-256 of its bytes, which anyone can check. A Python file also gets a digest of its *meaning*,
which ignores comments, docstrings and layout. That is slower to compute, so it is compared only if the bytes differ.
"""

import glob
import json
import os
import platform
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import torch

from noisegraph._version import __version__
from noisegraph.config.plugins.meaning import code_digest
from noisegraph.config.plugins.source import source_of
from noisegraph.core.files import cache_folder, write_atomically
from noisegraph.core.garbage import gc_paused
from noisegraph.core.machine import gpu_count
from noisegraph.core.registry import Component
from noisegraph.datasets.cache import file_digest
from noisegraph.results.records import digest
from noisegraph.study.plans.sealed import SealedPlan
from noisegraph.study.record.privacy import fill_placeholders
from noisegraph.study.verifier import sha256
from noisegraph.sweep.energy import processor_name

PACKAGE = Path(__file__).parents[2]

Pins = Mapping[str, Mapping[str, str]]
"""For each kind of pin, such as "files" or "libraries", the digest or version of each item by its name."""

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
    """The pins of the libraries, the hardware and noisegraph's source.

    All of the source is pinned, since the statistics decide a verdict as much as the training does.
    """
    libraries = {"noisegraph": __version__, "python": platform.python_version()}
    libraries |= {name: _installed_version(name) for name in _LIBRARIES}
    # The instruction set decides the rounding, and a virtual machine can give several kinds of processor one name.
    cpu = f"{processor_name() or platform.processor() or 'unknown'} ({torch.backends.cpu.get_cpu_capability()})"
    gpus = ", ".join(torch.cuda.get_device_name(index) for index in range(gpu_count()))
    hardware = {"system": f"{platform.system()} {platform.machine()}", "CPU": cpu, "GPU": gpus or "none"}
    return {"libraries": libraries, "hardware": hardware, "code": digests(own_code())}  # `changes` keeps this order.


def _installed_version(name: str) -> str:
    try:
        return version(name)
    except PackageNotFoundError:  # pymetis is not installed on every platform.
        return "absent"


def own_code() -> dict[str, Path]:
    return {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*.py")}


def locate(names: Iterable[str], base: Path) -> dict[str, Path]:
    """The path on this machine of each file, by the portable name under which the record knows it."""
    return {name: Path(os.path.normpath(_found(name, base))) for name in names}


def _found(name: str, base: Path) -> str:
    """The path for a portable name.

    A word in a file's name was masked if it happened to equal the author's user or host name. Those names differ on
    another machine, so there any one file that matches the rest of the name is accepted.
    """
    path, parts = fill_placeholders(name, base), re.split("<user>|<host>", name)
    if len(parts) == 1 or Path(path).exists():
        return path
    matches = glob.glob("*".join(glob.escape(fill_placeholders(part, base)) for part in parts))  # noqa: PTH207
    return matches[0] if len(matches) == 1 else path


def digests(files: Mapping[str, Path]) -> dict[str, str]:
    """The digests of the files that exist. Hashing a small Python file is quicker than the cache of `file_digest`."""
    present = {name: path for name, path in files.items() if path.is_file()}
    return {name: sha256(p.read_bytes()) if p.suffix == ".py" else file_digest(p) for name, p in present.items()}


def meanings(files: Iterable[Path]) -> dict[str, str]:
    """The digest of each Python file's meaning, by the digest of its bytes."""
    codes = [path.read_bytes() for path in files if path.suffix == ".py"]
    with gc_paused():
        return {sha256(code): code_digest(code) for code in codes}


def own_meanings() -> dict[str, str]:
    """The `meanings` of noisegraph's source. Parsing it all takes seconds, so they are kept in the cache folder."""
    files = own_code()
    cached = cache_folder() / "studies-v1" / f"meanings-{digest(digests(files))[:32]}.json"
    with suppress(OSError, ValueError):
        return json.loads(cached.read_bytes())
    found = meanings(files.values())
    with suppress(OSError):
        write_atomically(cached, json.dumps(found).encode())
    return found


def changed_environment(plan: SealedPlan) -> list[str]:
    now = environment()
    return changes(plan.pins, now | {"code": _by_meaning(plan, plan.pins["code"], own_code())})


def changed_files(plan: SealedPlan, files: Mapping[str, Path]) -> list[str]:
    then = {name: plan.pins["files"][name] for name in files.keys() & plan.pins["files"].keys()}
    return changes({"files": then}, {"files": _by_meaning(plan, then, files)})


def changed_plugins(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """A sentence for each plug-in, or file that a plug-in reads, whose digest differs."""
    changed = (key for key in {**then, **now} if then.get(key) != now.get(key))
    return [
        f"The file that {key.removeprefix('file ')} names has changed, or is missing."
        if key.startswith("file ")
        else f"The code of the plug-in {key} has changed, or that of a module that it imports."
        for key in changed
    ]


def plugins_of_format_1(components: Iterable[Component]) -> dict[str, str]:
    """Plug-ins' digests as format 1 made them: from the bytes of the plug-in's file and of the modules beside it."""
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
    """The files' current digests, except that a Python file whose meaning is unchanged keeps its sealed digest."""
    now = digests(files)
    for name in now.keys() & then.keys():
        if now[name] != then[name] and plan.meanings.get(then[name]) in meanings([files[name]]).values():
            now[name] = then[name]
    return now


def changes(then: Pins, now: Pins) -> list[str]:
    """A sentence for each of the first few differences, among the kinds of pin that `now` has."""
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
