"""Turning a request to stop into an exception that never arrives in the middle of writing an event."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

# Ctrl-C; `kill`, a container's end or a batch system's time limit; and a closed terminal.
REQUESTS = [one for one in signal.Signals if one.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@dataclass
class StopRequest:
    """Raises KeyboardInterrupt for each of these signals.

    Attributes:
        received: The first that arrived.
    """

    received: signal.Signals | None = None
    _depth: int = 0
    _process: int = field(default_factory=os.getpid)

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Let a block finish first. One that takes long should watch `received`."""
        before = self.received
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
        if self.received and not before and not self._depth:
            raise KeyboardInterrupt

    def handle(self, number: int, frame: object) -> None:
        if os.getpid() != self._process:  # A forked worker inherits this handler, and should simply end.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        self.received = self.received or signal.Signals(number)
        if not self._depth:
            raise KeyboardInterrupt


@contextmanager
def stoppable() -> Iterator[StopRequest]:
    """Once the block has wound up, the signal does what it would have done without it."""
    stop = StopRequest()
    taken = [one for one in REQUESTS if _would_stop(one) and threading.current_thread() is threading.main_thread()]
    handlers = {one: signal.signal(one, stop.handle) for one in taken}
    try:
        yield stop
    finally:
        for one, handler in handlers.items():
            signal.signal(one, handler)
        if stop.received and handlers[stop.received] is not signal.default_int_handler:
            signal.raise_signal(stop.received)


def _would_stop(request: signal.Signals) -> bool:
    """Not if it is ignored, as under `nohup`, or if the calling program has its own use for a SIGTERM."""
    handler = signal.getsignal(request)
    return handler == signal.SIG_DFL or (request == signal.SIGINT and callable(handler))
