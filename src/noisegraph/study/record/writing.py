"""Writing a record. Every event passes the verifier's rules before it is appended."""

import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from noisegraph.core.errors import InputError
from noisegraph.core.files import PathLike, user_path, write_atomically
from noisegraph.core.locks import locked
from noisegraph.study import verifier
from noisegraph.study.verifier import ARTIFACTS, LOG, SCRIPT, VERDICT, Log, canonical, sha256

Event = dict[str, Any]

_LOCK = ".lock"
_LOCK_WAIT = 2  # Seconds. The workers of a killed study take a moment to notice, and hold its lock till then.


@dataclass(frozen=True)
class RecordWriter:
    """A record that is open for appending."""

    log: Log

    def put(self, content: bytes) -> str:
        """Store an artifact and return its digest."""
        digest = sha256(content)
        if digest not in self.log.artifacts:
            write_atomically(self.log.root / ARTIFACTS / digest, content)
        return digest

    def put_texts(self, texts: Mapping[str, str]) -> dict[str, str]:
        """Store those that are not empty. The salt stops anyone from guessing a redacted text by its digest."""
        salted = {name: {"salt": os.urandom(16).hex(), "text": text} for name, text in texts.items() if text}
        return {name: self.put(canonical(content)) for name, content in salted.items()}

    def append(self, kind: str, time: datetime | None = None, /, **fields: Any) -> Event:
        place = {"n": len(self.log.events) + 1, "prev": self.log.head, "time": (time or now()).isoformat()}
        event = {**fields, **place, "type": kind}
        event["hash"] = sha256(canonical(event))
        self.log.add(event)
        with (self.log.root / LOG).open("ab") as file:
            file.write(canonical(event) + b"\n")
        return event

    def remove_unwanted(self) -> None:
        """Delete the artifacts that were redacted, and those whose event a crash kept from being written."""
        for path in (self.log.root / ARTIFACTS).iterdir():
            wanted = path.name in self.log.artifacts and path.name not in self.log.redacted
            if verifier.DIGEST.match(path.name.lstrip(".")) and not wanted:
                path.unlink()


def now() -> datetime:
    return datetime.now(UTC)


def text_of(log: Log, digest: str) -> str | None:
    """None if it was redacted."""
    return None if digest in log.redacted else json.loads(log.read(digest))["text"]


def existing(record: PathLike) -> Path:
    """A folder or zip file that holds a record, or a part of one. Naming anything else is a mistake, not a forgery."""
    path = user_path(record)
    if not path.exists():
        raise InputError(f"{path} does not exist. `noisegraph study seal PLAN -o {path}` starts a record.")
    if path.is_dir() and not any((path / name).exists() for name in (LOG, ARTIFACTS, VERDICT, SCRIPT)):
        inside = sorted(found.parent for found in path.glob(f"*/{LOG}"))
        fix = f"Name one inside it, such as {inside[0]}." if inside else "`noisegraph study seal` starts one."
        raise InputError(f"{path} is not a study's record. {fix}")
    if path.is_file() and path.suffix.lower() != ".zip" and not zipfile.is_zipfile(path):
        fix = f"If it is a plan, seal it first: `noisegraph study seal {path} -o RECORD`."
        raise InputError(f"{path} is not a record's folder, nor a zip file of one. {fix}")
    return path


@contextmanager
def appending(record: PathLike) -> Iterator[RecordWriter]:
    """Open an intact record for this process alone, clearing away what a crash left half written."""

    root = existing(record)
    if not root.is_dir():
        raise InputError(f"{root} is a zip file, to which nothing can be added. Unpack it first.")
    verifier.require((root / LOG).is_file(), f"{LOG} is missing from {root}")
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(root / _LOCK, _LOCK_WAIT))
        except TimeoutError:
            raise InputError(f"Another process is writing to {root}. Wait for it to finish.") from None
        yield _recovered(root)


def _recovered(root: Path) -> RecordWriter:
    lines = (root / LOG).read_bytes().splitlines(keepends=True)
    torn = lines.pop() if lines and not lines[-1].endswith(b"\n") else b""
    # An event that lacks only its line end is kept, as its hash may have been published.
    whole = [*lines, torn + b"\n"] if _is_json(torn) else lines
    writer = RecordWriter(verifier.check(root, whole))
    if not writer.log.verdict and (root / VERDICT).exists():
        # The file is written just before its event, so it then names the last head. If not, events were lost.
        recent = writer.log.head.encode() in (root / VERDICT).read_bytes()
        verifier.require(recent, f"{VERDICT} is not logged: {LOG} ends at event {len(whole)}")
        (root / VERDICT).unlink()
    if torn:
        write_atomically(root / LOG, b"".join(whole))
    writer.remove_unwanted()
    return writer


def _is_json(content: bytes) -> bool:
    try:
        json.loads(content)
    except ValueError:
        return False
    return True
