"""Adding a text to a record, and withdrawing one."""

import logging

from noisegraph.core.errors import InputError, suggest
from noisegraph.core.files import PathLike
from noisegraph.study.record.privacy import without_home
from noisegraph.study.record.writing import Event, appending, text_of
from noisegraph.study.reporting import PAGES, renewing_pages
from noisegraph.study.verifier import ARTIFACTS, LOG, SCRIPT, VERDICT, Log

log = logging.getLogger(__name__)

KINDS = ("remark", "deviation", "reply")
_SHORTEST_DIGEST = 8


def note(record: PathLike, text: str, *, kind: str = "remark", author: str = "", material: bool = False) -> Event:
    """Append a remark, a deviation or an author's reply, and return its event.

    Pages that `study report` wrote into the record's folder are written again.

    Args:
        material: The deviation could change a result.
    """
    if kind not in KINDS:
        raise InputError(f"There is no kind of note named '{kind}'. {suggest(kind, KINDS)}")
    if material and kind != "deviation":
        raise InputError(f"Only a deviation can be material, and this note is a {kind}. Make its kind deviation.")
    if not text.strip():
        raise InputError("The note is empty. Give its text.")
    with appending(record) as writer, renewing_pages(writer.log):
        texts = writer.put_texts({"text": without_home(text), "author": without_home(author)})
        return writer.append("note", kind=kind, material=material, texts=texts)


def redact(record: PathLike, target: int | str, *, reason: str) -> Event:
    """Delete a text from a record and log why. Every earlier head stays valid. Returns the new event.

    Args:
        target: An event's number, for all its texts; one of them, as in `12.author`; a text of the plan, as in
            `question` or `claims.mean.reason`; or the digest of an artifact.
    """
    if not reason.strip():
        raise InputError("A redaction needs a reason, which stays in the record.")
    with appending(record) as writer:
        digests = [digest for digest in _named(writer.log, str(target)) if digest not in writer.log.redacted]
        if not digests:
            raise InputError(f"{target} is already redacted.")
        withdrawn = [text_of(writer.log, digest) or "" for digest in digests]
        event = writer.append("redact", digests=digests, texts=writer.put_texts({"reason": without_home(reason)}))
        writer.remove_unwanted()
        for page in PAGES:
            (writer.log.root / page).unlink(missing_ok=True)
        _warn_of_copies(writer.log, withdrawn)
        return event


def _places(record: Log) -> dict[str, str]:
    """The digest of every text, by the name that `redact` takes."""
    texts = ((event["n"], *text) for event in record.events for text in event.get("texts", {}).items())
    return {name if number == 1 else f"{number}.{name}": digest for number, name, digest in texts}


def _named(record: Log, target: str) -> list[str]:
    places = _places(record)
    if found := [digest for place, digest in places.items() if f"{place}.".startswith(f"{target}.")]:
        return found
    prefix = target.rpartition(f"{ARTIFACTS}/")[2]
    matches = [digest for digest in record.artifacts if len(prefix) >= _SHORTEST_DIGEST and digest.startswith(prefix)]
    if matches and record.artifacts[matches[0]][0] == "texts":
        return matches[:1]
    if matches or target in (VERDICT, LOG, SCRIPT):
        raise InputError(f"{target} is evidence on which the verdict depends, so it cannot be redacted.")
    if target.isdecimal() and 1 < int(target) <= len(record.events):
        raise InputError(f"Event {target} has no free text, and what a verdict depends on cannot be redacted.")
    raise InputError(f"The record has no text named '{target}'. {suggest(target, list(places)[:50])}")


def _warn_of_copies(record: Log, withdrawn: list[str]) -> None:
    for place, digest in _places(record).items():
        if any(text in (text_of(record, digest) or "") for text in withdrawn):
            log.warning("The same words remain in %s. Redact that too if they must go.", place)
    own = (LOG, ARTIFACTS, VERDICT, SCRIPT)
    if others := [path.name for path in record.root.iterdir() if path.name not in own and path.name[0] != "."]:
        log.warning("These are not part of the record, and may still hold the text: %s.", ", ".join(sorted(others)))
