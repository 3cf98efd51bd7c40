"""Warnings about a run that are stored in its record, as `notices`, whatever the logging settings are."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger(__name__)

_notices: ContextVar[dict[str, None]] = ContextVar("notices")


def add_notice(message: str, *arguments: object) -> None:
    """Log a warning, formatted as by `logging`, and add it to the notices of the run that this thread is doing."""
    _notices.get({})[message % arguments if arguments else message] = None
    log.warning(message, *arguments, stacklevel=2)


@contextmanager
def collecting_notices() -> Iterator[dict[str, None]]:
    """Collect the notices that this thread adds during the block. They are the keys of the dict, so each comes once."""
    token = _notices.set({})
    try:
        yield _notices.get()
    finally:
        _notices.reset(token)
