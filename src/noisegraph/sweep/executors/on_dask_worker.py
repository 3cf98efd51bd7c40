"""The part of noisegraph that runs inside a Dask worker. It passes each call on to a child process.

Dask runs tasks in threads. Those cannot be ended at a time-out, share PyTorch's generators, and take the
whole worker with them if they crash.
"""

import multiprocessing
import tempfile
import threading
from pathlib import Path

import numpy as np
from distributed import Worker, get_worker

from noisegraph.results.records import Failure
from noisegraph.sweep.executors.process import Reply, WorkerProcess, wait_for_any
from noisegraph.sweep.executors.shared_arrays import save_buffers


class WorkerCache:
    """What a Dask worker keeps for one client between runs: idle child processes, and graphs saved to disk.

    It is the result of a Dask task, so Dask drops it when the client disconnects, even if the client was killed.
    """

    def __init__(self) -> None:
        self.idle: dict[int, WorkerProcess] = {}  # By slot.
        self._graphs: dict[str, Path] = {}
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._lock = threading.Lock()

    def saved_graph(self, digest: str, buffers: list[np.ndarray], parent: str) -> Path:
        """The folder from which the child processes map this graph. It is written the first time."""
        with self._lock:
            self._folder = self._folder or tempfile.TemporaryDirectory(prefix="noisegraph-", dir=parent)
            if digest not in self._graphs:
                self._graphs[digest] = save_buffers(buffers, self._folder.name)
            return self._graphs[digest]

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Dask pickles results to spill them to disk or to move them. Processes cannot move, so a copy is empty."""
        return WorkerCache, ()

    def __del__(self) -> None:
        for process in self.idle.values():
            process.kill()
        if self._folder:
            self._folder.cleanup()


def call_in_child(
    cache: WorkerCache,
    slot: int,
    function: bytes,
    timeout: float | None = None,
    digest: str = "",
    graph: list[np.ndarray] | None = None,
) -> Reply:
    """Call a pickled function in the child process of this slot. If there is a graph, its folder is the argument."""
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    arguments = [cache.saved_graph(digest, graph, worker.local_directory)] if graph else []
    process = cache.idle.pop(slot, None)
    if process is None or not process.alive:
        # Dask marks its workers as daemons, which may have no children. Ours exit with their parent anyway.
        multiprocessing.current_process().daemon = False
        process = WorkerProcess(fork=False)
    process.submit(function, *arguments, timeout=timeout)
    while (reply := process.poll()) is None:
        if task.state == "cancelled":
            process.kill()
            return Failure("It was cancelled.", interrupted=True)
        wait_for_any([process])
    # A cancelled task can overlap with the next one in its slot, and then only one of their processes is kept.
    if cache.idle.setdefault(slot, process) is not process:
        process.kill()
    return reply


def started_tasks(dask_worker: Worker) -> list[str]:
    """The keys of the tasks that this worker is doing or has done."""
    return [str(key) for key, task in dask_worker.state.tasks.items() if task.state in ("executing", "memory", "error")]
