"""What a seal pins, and finding out what has changed since."""

import os
import platform
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from noisegraph._version import __version__
from noisegraph.datasets.cache import file_digest
from noisegraph.machine import gpu_count
from noisegraph.study.privacy import restored
from noisegraph.study.verifier import sha256

PACKAGE = Path(__file__).parents[1]

Pins = Mapping[str, Mapping[str, str]]

_LIBRARIES = ("torch", "numpy", "scipy", "scikit-learn", "pymetis")
_NOUNS = {
    "code": "noisegraph's source file",
    "files": "The file",
    "plugins": "The code of the plug-in",
    "data": "The data of",
    "libraries": "The version of",
    "hardware": "The machine's",
}
_NAMED_AT_MOST = 10


def environment() -> dict[str, dict[str, str]]:
    """All of the package counts, since its statistics decide a verdict as much as its training does."""
    code = {path.relative_to(PACKAGE).as_posix(): sha256(path.read_bytes()) for path in PACKAGE.rglob("*.py")}
    libraries = {"noisegraph": __version__, "python": platform.python_version()}
    libraries |= {name: version(name) for name in _LIBRARIES}
    gpus = ", ".join(torch.cuda.get_device_name(index) for index in range(gpu_count()))
    hardware = {"system": f"{platform.system()} {platform.machine()}", "CPU": _processor(), "GPU": gpus or "none"}
    return {"code": code, "libraries": libraries, "hardware": hardware}


def files(names: Iterable[str], base: Path) -> dict[str, str]:
    """The digests of those files that exist, by their portable names."""
    return {name: file_digest(path) for name in names if (path := Path(restored(name, base))).is_file()}


def changes(then: Pins, now: Pins) -> list[str]:
    """A sentence for each difference, among the kinds of pin that `now` has."""
    found = [change for kind in now for change in _changes(kind, then[kind], now[kind])]
    more = [f"... and {len(found) - _NAMED_AT_MOST} more."] * (len(found) > _NAMED_AT_MOST)
    return found[:_NAMED_AT_MOST] + more


def git_state(folder: Path, untracked: bool = False) -> dict[str, Any] | None:
    """The commit of a checkout, and whether the folder differs from it. None if git tracks nothing there."""

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", *arguments]
        return subprocess.run(command, cwd=folder, capture_output=True, check=True, text=True, errors="replace").stdout

    try:
        if not git("ls-files"):
            return None
        changed = git("status", "--porcelain", f"--untracked-files={'normal' if untracked else 'no'}", os.curdir)
        return {"commit": git("rev-parse", "HEAD").strip(), "dirty": bool(changed)}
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
