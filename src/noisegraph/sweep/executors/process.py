"""A worker process that can be killed at any moment without harm to the others, and that never outlives its parent.

The pools of `concurrent.futures`, loky and Pebble do not give this. Their workers share one queue, so a worker that is
killed can take the others' runs with it. They also start threads, after which forking a new worker is not safe.
"""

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
from multiprocessing.connection import Connection, wait
from typing import Any

import psutil

from noisegraph.core.allocator import tune_allocator
from noisegraph.core.garbage import gc_frozen
from noisegraph.results.records import Failure

POLL_SECONDS = 0.25
"""The longest that any wait lasts, before time-outs are checked and the progress bar is drawn again."""

Reply = bytes | Failure
"""A call's pickled result, or why it has none. A Dask worker passes the bytes on without importing their classes."""


class WorkerProcess:
    """A process that makes the calls it is sent, one at a time. Creating one does not wait for it to start.

    Args:
        fork: Copy this process, which saves the imports. Otherwise loky starts a new interpreter. Unlike one from
            `multiprocessing`, it does not run the user's script again.
        temporary: A folder for the worker to remove if its parent is killed.
    """

    def __init__(self, fork: bool, temporary: str | None = None) -> None:
        if fork:
            context: Any = multiprocessing.get_context("fork")
        else:
            from loky.backend import get_context

            context = get_context("loky")
        self.forked = fork
        self.connection, other_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(other_end, os.getpid(), temporary), daemon=True)
        self.process.start()
        other_end.close()
        self.timeout = self.deadline = math.inf

    @property
    def alive(self) -> bool:
        return self.process.is_alive()

    def submit(self, function: Callable[..., Any] | bytes, *arguments: Any, timeout: float | None = None) -> None:
        """Begin a call of a function, which may be pickled already. The time-out starts once it has been imported."""
        self.timeout, self.deadline = timeout or math.inf, math.inf
        with suppress(OSError):  # If the worker has died, `poll` reports it.
            self.connection.send((function, arguments))

    def poll(self) -> Reply | None:
        """The reply to the call, or None while it goes on. A worker that has passed its time-out is killed."""
        with suppress(OSError, EOFError):
            alive = self.alive  # Asked first, since a worker may send its result and then die.
            while self.connection.poll():
                if (reply := self.connection.recv()) is not None:
                    if isinstance(reply, Failure) and "CUDA" in reply.reason:
                        self.kill()  # An error in a kernel leaves a process unable to use the GPU.
                    return reply
                self.deadline = time.monotonic() + self.timeout  # The worker sends None as the call begins.
            if alive and time.monotonic() < self.deadline:
                return None
            if alive:
                self.kill()
                return Failure(f"It took longer than the time-out of {self.timeout:g} s.", timed_out=True)
        self.process.join(POLL_SECONDS)
        self.kill()
        return Failure(_cause_of_death(self.process.exitcode), interrupted=True)

    def wait(self) -> Reply:
        """The reply to the call, once there is one."""
        while (reply := self.poll()) is None:
            wait_for_any([self])
        return reply

    def kill(self) -> None:
        """End the worker, and any processes that it has started."""
        if self.alive:
            kill_process_tree(self.process.pid)
        self.process.join()
        self.connection.close()


def kill_process_tree(pid: int) -> None:
    """Kill a process and all its descendants, if they still exist."""
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.kill()


def can_fork() -> bool:
    """Whether forking is safe. It needs Linux, and no other thread, whose locks the copy could never release."""
    return sys.platform == "linux" and threading.active_count() == 1


def wait_for_any(workers: Iterable[WorkerProcess]) -> None:
    """Return when one of the workers sends a message, dies or passes its time-out, or else after `POLL_SECONDS`."""
    deadlines = {worker.connection: worker.deadline for worker in workers}
    wait(list(deadlines), min([POLL_SECONDS, *(deadline - time.monotonic() for deadline in deadlines.values())]))


def result_of(reply: Reply) -> Any:
    """What the call returned, or a `Failure`."""
    return reply if isinstance(reply, Failure) else pickle.loads(reply)


def _cause_of_death(code: int) -> str:
    if code >= 0:
        return f"Its worker exited with status {code}."
    hint = ", perhaps for lack of memory" if -code == signal.SIGKILL else ""
    return f"Its worker was ended by signal {-code} ({signal.strsignal(-code)}){hint}."


def _serve(connection: Connection, parent: int, temporary: str | None) -> None:
    """The main function of a worker."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C means.
    threading.Thread(target=_exit_after_parent, args=(parent, temporary), daemon=True).start()
    multiprocessing.current_process().daemon = False  # A daemon may start no process, and a plug-in may want to.
    tune_allocator()
    os.dup2(2, 1)  # Standard output is for results, so whatever a plug-in prints goes to standard error.
    sys.stdout = sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    logger = logging.getLogger("noisegraph")  # A run's notices are in its record, and the parent shows each once.
    logger.handlers, logger.propagate = [logging.NullHandler()], False
    with suppress(EOFError, ConnectionError):
        with gc_frozen():  # Unpickling the first call imports its modules.
            function, arguments = _receive_call(connection)
        while True:
            connection.send(None)
            connection.send(_reply_to(function, arguments))
            function, arguments = _receive_call(connection)
    _exit(temporary)


def _receive_call(connection: Connection) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    function, arguments = connection.recv()
    return pickle.loads(function) if isinstance(function, bytes) else function, arguments


def _reply_to(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Reply:
    try:
        result = function(*arguments)
    except Exception as error:
        return Failure(f"{type(error).__name__}: {error}")
    return result if isinstance(result, Failure) else pickle.dumps(result, protocol=5)


def _exit_after_parent(parent: int, temporary: str | None) -> None:
    """Watch the parent with psutil, since on Windows `os.getppid` still names a parent that has ended."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(POLL_SECONDS)
    _exit(temporary)


def _exit(temporary: str | None) -> None:
    if temporary:
        shutil.rmtree(temporary, ignore_errors=True)
    os._exit(1)
