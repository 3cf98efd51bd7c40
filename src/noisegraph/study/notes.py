"""Adding a note to a record, and redacting a text in it."""

import logging

from noisegraph.core.errors import InputError, suggest
from noisegraph.core.files import PathLike
from noisegraph.study.record.privacy import mask_home
from noisegraph.study.record.writing import CONTENTS, Event, appending, text_of
from noisegraph.study.reporting import PAGES, renewing_pages
from noisegraph.study.verifier import ARTIFACTS, LOG, SCRIPT, VERDICT, Log

log = logging.getLogger(__name__)

KINDS = ("remark", "deviation", "reply")
_SHORTEST_DIGEST = 8  # A digest may be abbreviated to this many digits.


def note(record: PathLike, text: str, *, kind: str = "remark", author: str = "", material: bool = False) -> Event:
    """Append a remark, a deviation or an author's reply to a study's record.

    Pages that `study report` wrote into the record's folder are written again.

    Args:
        record: The record's folder.
        text: The note.
        kind: "remark", "deviation" or "reply".
        author: Who wrote it.
        material: The deviation could change a result. It is then shown beside the verdict.

    Returns:
        The new event, as a dict. Its `n` is its number, and its `hash` is the record's new head.

    Example:
        >>> from noisegraph import study
        >>> config = {"dataset": {"name": "csbm"}, "model": {"name": "gcn"}, "training": {"method": "standard"}}
        >>> sealed = study.seal({"title": "A plain GCN", "experiment": config, "arms": [{"name": "gcn"}]}, "record")
        >>> study.note("record", "The GPU was shared.", kind="deviation", material=True)["n"]
        2
    """
    if kind not in KINDS:
        raise InputError(f"There is no kind of note named '{kind}'. {suggest(kind, KINDS)}")
    if material and kind != "deviation":
        raise InputError(f"Only a deviation can be material, and this note is a {kind}. Make its kind deviation.")
    if not text.strip():
        raise InputError("The note is empty. Give its text.")
    with appending(record) as writer, renewing_pages(writer.log):
        texts = writer.put_texts({"text": mask_home(text), "author": mask_home(author)})
        return writer.append("note", kind=kind, material=material, texts=texts)


def redact(record: PathLike, target: int | str, *, reason: str) -> Event:
    """Delete a text from a study's record, and log why. Every earlier head stays valid.

    Args:
        record: The record's folder.
        target: An event's number, for all its texts; one of them, as in `12.author`; a text of the plan, as in
            `question` or `claims.mean.reason`; or the digest of an artifact.
        reason: Why the text is deleted. The reason stays in the record.

    Returns:
        The new event, as a dict. Its `n` is its number, and its `hash` is the record's new head.

    Raises:
        InputError: There is no such text, or the verdict depends on it.

    Example:
        >>> from noisegraph import study
        >>> config = {"dataset": {"name": "csbm"}, "model": {"name": "gcn"}, "training": {"method": "standard"}}
        >>> sealed = study.seal({"title": "Project X", "experiment": config, "arms": [{"name": "gcn"}]}, "record")
        >>> study.redact("record", "title", reason="It is confidential.")["type"]
        'redact'
    """
    if not reason.strip():
        raise InputError("A redaction needs a reason, which stays in the record.")
    with appending(record) as writer:
        digests = [digest for digest in _digests_named(writer.log, str(target)) if digest not in writer.log.redacted]
        if not digests:
            raise InputError(f"{target} is already redacted.")
        withdrawn = [text_of(writer.log, digest) or "" for digest in digests]
        event = writer.append("redact", digests=digests, texts=writer.put_texts({"reason": mask_home(reason)}))
        writer.remove_unused_artifacts()
        for page in PAGES:
            (writer.log.root / page).unlink(missing_ok=True)
        _warn_of_copies(writer.log, withdrawn)
        return event


def _text_digests(record: Log) -> dict[str, str]:
    """The digest of every text, by the name that `redact` takes."""
    texts = ((event["n"], *text) for event in record.events for text in event.get("texts", {}).items())
    return {name if number == 1 else f"{number}.{name}": digest for number, name, digest in texts}


def _digests_named(record: Log, target: str) -> list[str]:
    """The digests of the texts that a target of `redact` names."""
    places = _text_digests(record)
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
    """Warn of other texts that contain the deleted words, and of other files in the folder that might."""
    for place, digest in _text_digests(record).items():
        if any(text in (text_of(record, digest) or "") for text in withdrawn):
            log.warning("The same words remain in %s. Redact that too if they must go.", place)
    if others := [path.name for path in record.root.iterdir() if path.name not in CONTENTS and path.name[0] != "."]:
        log.warning("These are not part of the record, and may still hold the text: %s.", ", ".join(sorted(others)))
