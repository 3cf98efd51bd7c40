"""Calling one function on many items in several processes, for work other than runs, such as drawing figures."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from noisegraph.results.records import Failure
from noisegraph.sweep.executors.process import WorkerProcess, wait_for_any

Item = TypeVar("Item")


def parallel_map(function: Callable[[Item], Any], items: Iterable[Item], workers: int) -> Iterator[tuple[Item, str]]:
    """Yield each item when its call ends, with the error or the crash as text, or else "". Results are dropped."""
    waiting = deque(items)
    idle: list[WorkerProcess] = []
    busy: dict[WorkerProcess, Item] = {}
    try:
        while waiting or busy:
            while waiting and len(busy) < workers:
                worker = idle.pop() if idle else WorkerProcess(fork=False)
                busy[worker] = waiting.popleft()
                worker.submit(function, busy[worker])
            wait_for_any(busy)
            for worker in list(busy):
                if (reply := worker.poll()) is not None:
                    if worker.alive:
                        idle.append(worker)
                    yield busy.pop(worker), reply.reason if isinstance(reply, Failure) else ""
    finally:
        for worker in (*busy, *idle):
            worker.kill()
