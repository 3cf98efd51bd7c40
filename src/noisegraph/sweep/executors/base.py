"""The loop that every executor shares: keep the workers fed, and try again where one was lost."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol, Self

from noisegraph.core import progress
from noisegraph.results.records import Failure, Record

if TYPE_CHECKING:
    from noisegraph.datasets import Dataset
    from noisegraph.runs.run import Job

Outcome = Record | Failure


class Executor(Protocol):
    def map(self, jobs: Iterable[Job]) -> Generator[tuple[Job, Outcome], None, None]:
        """Yield each job's outcome as it comes. Closing the iterator ends the runs in progress.

        Jobs are taken one at a time, when a worker is free. One that outlasts `job.spec.options.timeout`
        yields a `timed_out` failure.
        """

    def __enter__(self) -> Self: ...

    def __exit__(self, *error: object) -> None: ...


@dataclass(eq=False)
class Dispatcher(ABC):
    """An executor, but for how a job reaches a worker. `make_executor` describes the attributes."""

    workers: int | None = None
    threads: int = 1
    data: Dataset | None = None
    cpu_fallback: bool = True
    max_attempts: int = 3
    _entered: bool = field(default=False, init=False)

    def __enter__(self) -> Self:
        self._entered = True
        return self

    def __exit__(self, *error: object) -> None:
        self._entered = False
        self._close()

    def map(self, jobs: Iterable[Job]) -> Generator[tuple[Job, Outcome], None, None]:
        fresh, waiting = iter(jobs), deque["Job"]()
        deaths: dict[Job, int] = {}  # of every job that has been taken and has no outcome yet
        finished: list[tuple[Job, Outcome]] = []
        exhausted = False
        try:
            while True:
                # Workers get their next job before the caller stores the last, so that none waits for a disk.
                while (waiting or not exhausted) and self._has_room():
                    if not waiting:
                        if exhausted := (job := next(fresh, None)) is None:
                            break
                        waiting.append(job)
                        deaths[job] = 0
                    if not self._start(waiting[0]):
                        break
                    waiting.popleft()
                yield from finished
                if exhausted and not deaths:
                    return
                finished = []
                for job, outcome in self._collect():
                    deaths[job] += outcome is not None
                    if outcome is None or (
                        isinstance(outcome, Failure) and outcome.interrupted and deaths[job] < self.max_attempts
                    ):
                        waiting.append(job)
                    else:
                        del deaths[job]
                        finished.append((job, outcome))
                progress.tick()
        finally:
            self._stop()
            if not self._entered:
                self._close()

    @abstractmethod
    def _has_room(self) -> bool:
        """Whether a worker is free, so that it is time to take another job."""

    @abstractmethod
    def _start(self, job: Job) -> bool:
        """Hand a job to a free worker, unless it has to wait for others to end."""

    @abstractmethod
    def _collect(self) -> Sequence[tuple[Job, Outcome | None]]:
        """Wait for about a tick, and give the jobs that have ended, and with None those that a worker never began."""

    @abstractmethod
    def _stop(self) -> None:
        """End the runs in progress."""

    @abstractmethod
    def _close(self) -> None:
        """Let the workers go."""
