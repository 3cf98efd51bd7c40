"""The loop that both executors share: give each free worker a job, and try a job again if its worker dies."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from noisegraph.core import progress
from noisegraph.results.records import Failure, Record

if TYPE_CHECKING:
    from noisegraph.datasets import Dataset
    from noisegraph.runs.run import Job

Outcome = Record | Failure


@dataclass(eq=False)
class Executor(ABC):
    """A subclass says how a job reaches a worker. `make_executor` describes the attributes."""

    workers: int | None
    threads: int
    data: Dataset | None
    cpu_fallback: bool
    max_attempts: int

    def __enter__(self) -> Self:
        return self

    @abstractmethod
    def __exit__(self, *error: object) -> None:
        """End the worker processes, and remove their temporary files."""

    def map(self, jobs: Iterable[Job]) -> Generator[tuple[Job, Outcome], None, None]:
        """Yield each job's outcome as it comes. Closing the iterator ends the runs in progress.

        Jobs are taken one at a time, when a worker is free. One that outlasts `job.spec.options.timeout`
        yields a `timed_out` failure.
        """
        new_jobs = iter(jobs)
        waiting: deque[Job] = deque()  # Jobs that have been taken and are not running.
        attempts: dict[Job, int] = {}  # For every job that has been taken and has no final outcome yet.
        finished: list[tuple[Job, Outcome]] = []
        exhausted = False
        try:
            while True:
                # Workers get their next job before the caller stores the last, so that none waits for a disk.
                while (waiting or not exhausted) and self._has_room():
                    job = waiting.popleft() if waiting else next(new_jobs, None)
                    if job is None:
                        exhausted = True
                        break
                    attempts.setdefault(job, 0)
                    if not self._start(job):
                        waiting.appendleft(job)
                        break
                yield from finished
                if exhausted and not attempts:
                    return
                finished = []
                for job, outcome in self._collect():
                    attempts[job] += outcome is not None
                    interrupted = isinstance(outcome, Failure) and outcome.interrupted
                    if outcome is None or (interrupted and attempts[job] < self.max_attempts):
                        waiting.append(job)
                    else:
                        del attempts[job]
                        finished.append((job, outcome))
                progress.tick()
        finally:
            self._stop()

    @abstractmethod
    def _has_room(self) -> bool:
        """Whether a worker is free, so that it is time to take another job."""

    @abstractmethod
    def _start(self, job: Job) -> bool:
        """Hand a job to a free worker. Return False if it cannot start yet, for example for lack of memory."""

    @abstractmethod
    def _collect(self) -> Sequence[tuple[Job, Outcome | None]]:
        """Wait briefly, and return the jobs that have ended. The outcome is None for a job that never began."""

    @abstractmethod
    def _stop(self) -> None:
        """End the runs in progress, and keep the idle workers."""
