"""Keeping the home folder, the user's name and the host's name out of a record."""

import getpass
import os
import re
import socket
from contextlib import suppress
from pathlib import Path

PLAN = "<plan>"
"""Stands for the folder of the plan."""


def without_home(text: str) -> str:
    """For what an author wrote, which stays as it is otherwise: a name in it is there on purpose."""
    for home in {Path.home(), Path.home().resolve()}:
        if home != home.parent:
            text = re.sub(rf"{re.escape(str(home))}(?![\w-])", "<home>", text)
    return text


def masked(text: str, base: Path | None = None) -> str:
    """For what a program wrote, such as a traceback. `base` is the folder of the plan."""
    if base and base != base.parent:
        text = re.sub(rf"{re.escape(str(base))}(?![\w-])", PLAN, text)
    text = without_home(text)
    host = socket.gethostname()
    for name, mask in ((host, "<host>"), (host.partition(".")[0], "<host>"), (_user(), "<user>")):
        if name:
            word = rf"(?<![^\W_]){re.escape(name)}(?![^\W_])"
            text = re.sub(rf"(<(?:plan|home|host)>)|{word}", lambda m, mask=mask: m[1] or mask, text)  # type: ignore[misc]
    return text


def portable(value: str, base: Path) -> str:
    """A path or an argument that `restored` turns back, on this machine or another.

    Names are masked only in paths and addresses, or standing alone, so that a user called root keeps `--root`.
    """
    if Path(value).is_absolute() and Path(value).parts[:2] == base.parts[:2]:
        return masked(Path(PLAN, os.path.relpath(value, base)).as_posix()) + "/" * value.endswith("/")
    lead, slash, path = value.partition("/")
    if "@" in lead or lead in (_user(), socket.gethostname()):
        lead = masked(lead)
    return lead + masked(slash + path, base)


def restored(value: str, base: Path) -> str:
    names = {PLAN: base, "<home>": Path.home(), "<user>": _user(), "<host>": socket.gethostname()}
    return re.sub("|".join(names), lambda match: str(names[match[0]]), value)


def _user() -> str:
    with suppress(KeyError, OSError):  # A container may run under an id that has no name.
        return getpass.getuser()
    return ""
