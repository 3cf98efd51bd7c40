"""Handling Ctrl-C, SIGTERM and SIGHUP, so that a study never stops in the middle of writing an event."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

# SIGINT is Ctrl-C. SIGTERM comes from `kill`, a container's end or a job's time limit. SIGHUP is a closed terminal.
STOP_SIGNALS = [one for one in signal.Signals if one.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@dataclass
class StopRequest:
    """A signal handler that raises KeyboardInterrupt, either at once or at the end of a `deferred` block.

    Attributes:
        received: The first signal that arrived.
    """

    received: signal.Signals | None = None
    _depth: int = 0
    _process: int = field(default_factory=os.getpid)

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Hold back the KeyboardInterrupt until the block has finished. A long block should watch `received`."""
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
    """Handle the stop signals during a block. Afterwards, one that arrived has its usual effect, such as exiting."""
    stop = StopRequest()
    taken = [one for one in STOP_SIGNALS if _would_stop(one) and threading.current_thread() is threading.main_thread()]
    handlers = {one: signal.signal(one, stop.handle) for one in taken}
    try:
        yield stop
    finally:
        for one, handler in handlers.items():
            signal.signal(one, handler)
        if stop.received and handlers[stop.received] is not signal.default_int_handler:
            signal.raise_signal(stop.received)


def _would_stop(request: signal.Signals) -> bool:
    """Whether a signal would end the program. It would not under `nohup`, or if the caller handles SIGTERM itself."""
    handler = signal.getsignal(request)
    return handler == signal.SIG_DFL or (request == signal.SIGINT and callable(handler))
