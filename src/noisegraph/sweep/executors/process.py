"""A process that makes the calls it is sent, one at a time, and never outlives its parent."""

import logging
import math
import multiprocessing
import os
import pickle
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from noisegraph.core.allocator import tune_allocator
from noisegraph.core.garbage import gc_frozen
from noisegraph.results.records import Failure

POLL_SECONDS = 0.25
"""The longest that anything waits before it looks around again, in seconds."""


class WorkerProcess:
    """Starting one does not wait for it, so several start side by side.

    Args:
        fork: Copy this process, which saves the imports. Otherwise a new interpreter starts, which does not
            run the user's script again.
        scratch: A folder for it to remove if the parent is killed.
    """

    def __init__(self, fork: bool, scratch: Path | None = None) -> None:
        if fork:
            context: Any = multiprocessing.get_context("fork")
        else:
            from loky.backend import get_context

            context = get_context("loky")
        self.forked = fork
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, os.getpid(), scratch), daemon=True)
        self.process.start()
        theirs.close()
        self.timeout = self.deadline = math.inf

    @property
    def alive(self) -> bool:
        return self.process.is_alive()

    def call(self, function: bytes, *arguments: Any, timeout: float | None = None) -> None:
        """Begin a call of a pickled function. The time-out runs from when the child has imported it."""
        self.timeout, self.deadline = timeout or math.inf, math.inf
        with suppress(OSError):  # `answer` finds that it has died.
            self.connection.send((function, arguments))

    def answer(self) -> bytes | Failure | None:
        """The call's pickled result, why there will be none, or None while it goes on."""
        with suppress(OSError, EOFError):
            alive = self.alive
            while self.connection.poll():
                if (result := self.connection.recv()) is not None:
                    if isinstance(result, Failure) and "CUDA" in result.reason:
                        self.kill()  # An error in a kernel leaves a process unable to use the GPU.
                    return result
                self.deadline = time.monotonic() + self.timeout
            if alive and time.monotonic() < self.deadline:
                return None
            if alive:
                self.kill()
                return Failure(f"It took longer than the time-out of {self.timeout:g} s.", timed_out=True)
        self.process.join(POLL_SECONDS)
        self.kill()
        return Failure(_cause_of_death(self.process.exitcode), interrupted=True)

    def wait(self) -> bytes | Failure:
        """The call's answer, once there is one."""
        while (answer := self.answer()) is None:
            wait_for([self])
        return answer

    def kill(self) -> None:
        """End it, with any processes that it has started."""
        import psutil

        if self.alive:
            with suppress(psutil.NoSuchProcess):
                own = psutil.Process(self.process.pid)
                for process in (own, *own.children(recursive=True)):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
        self.process.join()
        self.connection.close()


def can_fork() -> bool:
    """Threads do not survive a fork, and only on Linux do the system's libraries."""
    return sys.platform == "linux" and threading.active_count() == 1


def wait_for(children: Iterable[WorkerProcess]) -> None:
    """Return when one of them has something to say or runs out of time, and after a tick at the latest."""
    deadlines = {child.connection: child.deadline for child in children}
    wait(list(deadlines), min([POLL_SECONDS, *(deadline - time.monotonic() for deadline in deadlines.values())]))


def _cause_of_death(code: int) -> str:
    if code >= 0:
        return f"Its worker exited with status {code}."
    hint = ", perhaps for lack of memory" if -code == signal.SIGKILL else ""
    return f"Its worker was ended by signal {-code} ({signal.strsignal(-code)}){hint}."


def _serve(connection: Connection, parent: int, scratch: Path | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C means.
    threading.Thread(target=_exit_with, args=(parent, scratch), daemon=True).start()
    multiprocessing.current_process().daemon = False  # or a plug-in could start no process
    tune_allocator()
    os.dup2(2, 1)  # Standard output is for results, whatever a plug-in prints.
    sys.stdout = sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    logger = logging.getLogger("noisegraph")  # Warnings travel in the result, and the parent shows each once.
    logger.handlers, logger.propagate = [logging.NullHandler()], False
    with suppress(EOFError, ConnectionError):
        with gc_frozen():  # The first call brings the imports.
            call = _next_call(connection)
        while True:
            connection.send(None)
            connection.send(_wrapped(call()))
            call = _next_call(connection)
    _exit(scratch)


def _next_call(connection: Connection) -> Callable[[], Any]:
    function, arguments = connection.recv()
    return partial(pickle.loads(function), *arguments)


def _wrapped(result: Any) -> bytes | Failure:
    """As bytes, a result can be passed on by a parent that has not imported its classes."""
    return result if isinstance(result, Failure) else pickle.dumps(result, protocol=5)


def _exit_with(parent: int, scratch: Path | None) -> None:
    """`os.getppid` cannot tell, since on Windows it still names a parent that has ended."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(POLL_SECONDS)
    _exit(scratch)


def _exit(scratch: Path | None) -> None:
    if scratch:
        shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)
