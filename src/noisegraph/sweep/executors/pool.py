"""Long-lived worker processes on this machine. Each keeps its imports and its graph between runs."""

import pickle
import shutil
import tempfile
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import torch

from noisegraph.config.plugins import pack_plugins
from noisegraph.core.registry import COMPONENTS, Component
from noisegraph.datasets import Dataset
from noisegraph.results.records import Failure
from noisegraph.runs.run import Job
from noisegraph.sweep.executors.base import Dispatcher, Outcome
from noisegraph.sweep.executors.capacity import Capacity
from noisegraph.sweep.executors.jobs import attempt
from noisegraph.sweep.executors.process import WorkerProcess, can_fork, wait_for
from noisegraph.sweep.executors.shared_arrays import Parcel, SavedParcel

_inherited: dict[int, Dataset | None] = {}
"""Each pool's own data, where a forked worker finds it without a copy."""


@dataclass(eq=False)
class Pool(Dispatcher):
    """Runs jobs in up to `workers` processes of `threads` threads each, numbered by slot from 0."""

    _children: dict[int, WorkerProcess] = field(default_factory=dict, init=False)
    _running: dict[int, tuple[Job, int]] = field(default_factory=dict, init=False)  # with each job's limit of slots
    _components: list[Component] = field(default_factory=list, init=False)
    _capacity: Capacity | None = field(default=None, init=False)
    _scratch: Path | None = field(default=None, init=False)
    _saved: SavedParcel | None = field(default=None, init=False)

    def map(self, jobs: Iterable[Job]) -> Generator[tuple[Job, Outcome], None, None]:
        components = [component for table in COMPONENTS.values() for component in table.values()]
        if components != self._components:  # A forked worker knows only those that it was born with.
            self._dismiss(self._children)
            self._components = components
        return super().map(jobs)

    def _has_room(self) -> bool:
        return all(len(self._running) < limit for _, limit in self._running.values())

    def _start(self, job: Job) -> bool:
        self._capacity = self._capacity or Capacity(self.threads, self.data)
        limit = self.workers or self._capacity.slots(job)
        slot = next(slot for slot in count() if slot not in self._running)
        if max([slot, *self._running]) >= limit:
            return False
        self._dismiss(other for other in self._children if other >= limit)  # An idle worker holds memory too.
        child = self._child(slot)
        self._running[slot], timeout = (job, limit), job.spec.options.timeout
        if child.forked:
            child.call(pickle.dumps(_attempt_forked), job, id(self), self.threads, self.cpu_fallback, timeout=timeout)
        else:
            arguments = (self._saved, self.threads, self.cpu_fallback, pack_plugins(job.spec.components()), slot)
            child.call(pickle.dumps(attempt), job, *arguments, timeout=timeout)
        return True

    def _collect(self) -> list[tuple[Job, Outcome]]:
        wait_for(self._children[slot] for slot in self._running)
        ended = []
        for slot in list(self._running):
            if (answer := self._children[slot].answer()) is not None:
                outcome = answer if isinstance(answer, Failure) else pickle.loads(answer)
                ended.append((self._running.pop(slot)[0], outcome))
        return ended

    def _stop(self) -> None:
        self._dismiss(self._running)
        self._running.clear()

    def _close(self) -> None:
        self._dismiss(self._children)
        self._running.clear()
        _inherited.pop(id(self), None)
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch = self._saved = None

    def _child(self, slot: int) -> WorkerProcess:
        if slot in self._children and not self._children[slot].alive:
            self._dismiss([slot])
        if slot not in self._children:
            # A forked worker needs no imports, but neither PyTorch's threads nor CUDA survive a fork.
            fork = can_fork() and self.threads == 1 and not torch.cuda.device_count()
            _inherited[id(self)] = self.data
            if self.data and not fork and not self._saved:
                self._scratch = Path(tempfile.mkdtemp(prefix="noisegraph-"))
                self._saved = Parcel.of(self.data).save(self._scratch)
            self._children[slot] = WorkerProcess(fork, self._scratch)
        return self._children[slot]

    def _dismiss(self, slots: Iterable[int]) -> None:
        for slot in list(slots):
            self._children.pop(slot).kill()


def _attempt_forked(job: Job, pool: int, threads: int, cpu_fallback: bool) -> Outcome:
    torch.set_num_threads(threads)  # Using the parent's pool of threads, which is gone, would hang.
    return attempt(job, _inherited[pool], threads, cpu_fallback)
