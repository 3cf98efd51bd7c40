"""The part of noisegraph that runs inside a Dask worker: it passes each call on to a child process.

Dask runs tasks in threads. Those cannot be ended at a time-out, share PyTorch's generators, and take the
whole worker with them if they crash.
"""

import multiprocessing
import shutil
import tempfile
import threading
import time
from pathlib import Path

from distributed import Worker, get_worker

from noisegraph.results.records import Failure
from noisegraph.sweep.executors.process import WorkerProcess, wait_for
from noisegraph.sweep.executors.shared_arrays import Parcel, SavedParcel

_PATIENCE = 120  # Seconds without a call after which a client counts as gone. One that is killed cannot say so.

_lock = threading.Lock()
_sessions: dict[str, "_Session"] = {}


def relay(
    client: str, slot: int, call: bytes, timeout: float | None, data_key: str = "", data: Parcel | None = None
) -> bytes | Failure:
    """Make a pickled call in the client's child of that slot. It gets `data`, if any, as a `SavedParcel`."""
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    with _lock:
        if client not in _sessions:
            _sessions[client] = _Session(client, worker.local_directory)
        session = _sessions[client]
        if data and data_key not in session.saved:
            session.saved[data_key] = data.save(session.scratch)
        child = session.borrow(slot)
    try:
        child.call(call, *([session.saved[data_key]] if data else []), timeout=timeout)
        while (answer := child.answer()) is None:
            if task.state == "cancelled":
                child.kill()
                return Failure("It was cancelled.", interrupted=True)
            wait_for([child])
        return answer
    finally:
        with _lock:
            session.give_back(slot, child)


def begun(dask_worker: Worker) -> list[str]:
    """The keys of the tasks that this worker is doing or has done."""
    return [str(key) for key, task in dask_worker.state.tasks.items() if task.state in ("executing", "memory", "error")]


def dismiss(client: str) -> None:
    """End a client's idle children and remove its data. Those at work end when their tasks are cancelled."""
    with _lock:
        if session := _sessions.pop(client, None):
            session.close()


class _Session:
    """What a worker keeps for one client. Its methods need `_lock`."""

    def __init__(self, client: str, folder: str) -> None:
        self.scratch = Path(tempfile.mkdtemp(prefix="noisegraph-", dir=folder))
        self.saved: dict[str, SavedParcel] = {}
        self.idle: dict[int, WorkerProcess] = {}
        self.calls, self.last_call = 0, time.monotonic()
        self.closed = threading.Event()
        threading.Thread(target=self._expire, args=(client,), daemon=True).start()

    def borrow(self, slot: int) -> WorkerProcess:
        child = self.idle.pop(slot, None)
        if child is None or not child.alive:
            # Dask marks its workers as daemons, which may have no children. These exit with their parent.
            multiprocessing.current_process().daemon = False
            child = WorkerProcess(fork=False)
        self.calls += 1
        return child

    def give_back(self, slot: int, child: WorkerProcess) -> None:
        self.calls, self.last_call = self.calls - 1, time.monotonic()
        if self.closed.is_set() or slot in self.idle:
            child.kill()
        elif child.alive:
            self.idle[slot] = child

    def close(self) -> None:
        self.closed.set()
        for child in self.idle.values():
            child.kill()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _expire(self, client: str) -> None:
        while not self.closed.wait(_PATIENCE / 10):
            with _lock:
                if not (self.calls or self.closed.is_set()) and time.monotonic() - self.last_call > _PATIENCE:
                    _sessions.pop(client).close()
