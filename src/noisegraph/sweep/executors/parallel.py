"""Calling one function on many items, in several processes."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

from noisegraph.results.records import Failure
from noisegraph.sweep.executors.process import WorkerProcess, wait_for

Item = TypeVar("Item")


def parallel_map(function: Callable[[Item], Any], items: Iterable[Item], workers: int) -> Iterator[tuple[Item, str]]:
    """Yield each item once `function` has had it, with what went wrong, or else "". Results are dropped."""
    call = pickle.dumps(partial(_problem, function))
    idle: list[WorkerProcess] = []
    busy: dict[WorkerProcess, Item] = {}

    def collect() -> Iterator[tuple[Item, str]]:
        wait_for(busy)
        for child in list(busy):
            if (answer := child.answer()) is not None:
                idle.extend([child] if child.alive else [])
                yield busy.pop(child), answer.reason if isinstance(answer, Failure) else pickle.loads(answer)

    try:
        for item in items:
            while len(busy) >= workers:
                yield from collect()
            child = idle.pop() if idle else WorkerProcess(fork=False)
            busy[child] = item
            child.call(call, item)
        while busy:
            yield from collect()
    finally:
        for child in (*busy, *idle):
            child.kill()


def _problem(function: Callable[[Item], Any], item: Item) -> str:
    try:
        function(item)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return ""
