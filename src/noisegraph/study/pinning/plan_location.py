"""Remembering where a plan lies on the machine that sealed it.

A record holds no local paths, so this is kept in the user's cache folder. Having such an entry also shows that this
user sealed the record. Anyone else's record runs its commands and plug-ins only with `allow_code`.
"""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from noisegraph.config.document import read_document
from noisegraph.core.files import cache_folder, write_atomically
from noisegraph.results.records import digest
from noisegraph.study.verifier import Log

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PlanLocation:
    """What only the author's machine knows about a record.

    Attributes:
        base: The folder that the plan's paths start from.
        file: The plan's file, or None if the plan was given as a dict.
        parts: The digest of the value of each top-level key in that file, to say which have been edited.
    """

    base: str
    file: str | None
    parts: Mapping[str, str]

    def edits(self) -> list[str]:
        """A sentence if the plan's file was edited after the seal. A deleted file is fine: the record has the plan."""
        if not (self.file and Path(self.file).is_file()):
            return []
        now = _parts(Path(self.file))
        keys = [key for key in {**self.parts, **now} if self.parts.get(key) != now.get(key)]
        return [f"The plan {self.file} has changed, under {', '.join(keys)}."] if keys else []


def remember(record: Log, base: Path, file: Path | None) -> None:
    content: dict[str, Any] = {"base": str(base), "file": file and str(file.resolve()), "parts": _parts(file)}
    try:
        write_atomically(_cache_file(record), json.dumps(content).encode())
    except OSError as error:
        log.warning("Could not note the plan's folder (%s), so `study run` may need --base and --allow-code.", error)


def recall(record: Log) -> PlanLocation | None:
    """The location of a record's plan, or None if the record was not sealed here."""
    return PlanLocation(**json.loads(_cache_file(record).read_bytes())) if _cache_file(record).is_file() else None


def _parts(file: Path | None) -> dict[str, str]:
    return {key: digest(repr(part)) for key, part in read_document(file, verbatim=True).content.items()} if file else {}


def _cache_file(record: Log) -> Path:
    return cache_folder() / "studies-v1" / f"{record.events[0]['hash']}.json"
