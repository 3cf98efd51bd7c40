"""Keeping the home folder, the user's name and the host's name out of a record, by replacing them with placeholders."""

import getpass
import os
import re
import socket
from contextlib import suppress
from pathlib import Path

PLAN = "<plan>"
"""The placeholder for the folder of the plan."""


def mask_home(text: str) -> str:
    """Replace only the home folder. This is for an author's own text, in which a name is there on purpose."""
    for home in {Path.home(), Path.home().resolve()}:
        if home != home.parent:
            text = re.sub(rf"{re.escape(str(home))}(?![\w-])", "<home>", text)
    return text


def mask_names(text: str, base: Path | None = None) -> str:
    """Replace the plan's folder `base`, the home folder and both names. This is for a program's output."""
    if base and base != base.parent:
        text = re.sub(rf"{re.escape(str(base))}(?![\w-])", PLAN, text)
    text = mask_home(text)
    host = socket.gethostname()
    for name, mask in ((host, "<host>"), (host.partition(".")[0], "<host>"), (_user(), "<user>")):
        if name:
            word = rf"(?<![^\W_]){re.escape(name)}(?![^\W_])"
            # A placeholder that is already in the text stays, even for a user who is called "home".
            text = re.sub(rf"(<(?:plan|home|host)>)|{word}", lambda m, mask=mask: m[1] or mask, text)  # type: ignore[misc]
    return text


def portable(value: str, base: Path) -> str:
    """Put placeholders into a path or a command's argument. `fill_placeholders` undoes this on any machine.

    A name is replaced only within a path or an address, or where it is the whole value. So `--root` stays as it is for
    a user who is called root.
    """
    if Path(value).is_absolute() and Path(value).parts[:2] == base.parts[:2]:
        return mask_names(Path(PLAN, os.path.relpath(value, base)).as_posix()) + "/" * value.endswith("/")
    lead, slash, path = value.partition("/")
    if "@" in lead or lead in (_user(), socket.gethostname()):
        lead = mask_names(lead)
    return lead + mask_names(slash + path, base)


def fill_placeholders(value: str, base: Path) -> str:
    """Fill in the placeholders with this machine's folders and names."""
    names = {PLAN: base, "<home>": Path.home(), "<user>": _user(), "<host>": socket.gethostname()}
    return re.sub("|".join(names), lambda match: str(names[match[0]]), value)


def _user() -> str:
    with suppress(KeyError, OSError):  # A container may run under an id that has no name.
        return getpass.getuser()
    return ""
