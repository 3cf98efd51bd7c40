"""Runs on a Dask cluster, whose workers need neither this machine's files nor its plug-ins.

Each run is a task for one named worker. So no run reaches a worker whose code has not been compared with
ours, and Dask never repeats one unseen.
"""

import concurrent.futures
import logging
import pickle
import time
import uuid
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Self

from distributed import Future
from distributed.comm.addressing import get_address_host

from noisegraph.config.plugins import pack_plugins
from noisegraph.core.errors import InputError
from noisegraph.results.records import Failure
from noisegraph.runs.identity import environment
from noisegraph.runs.run import Job
from noisegraph.sweep.executors.base import Dispatcher, Outcome
from noisegraph.sweep.executors.jobs import attempt, dataset_of
from noisegraph.sweep.executors.on_dask_worker import begun, dismiss, relay
from noisegraph.sweep.executors.process import POLL_SECONDS
from noisegraph.sweep.executors.scheduler import Scheduler, Worker
from noisegraph.sweep.executors.shared_arrays import Parcel

log = logging.getLogger(__name__)

_ROLL_CALL_SECONDS = 0.5  # For up to a hundred workers, and in proportion for more, as the list grows.
_MOST_FAILED_TRANSFERS = 3


class _Seat(NamedTuple):
    """Room for one run on a worker. Slots are numbered within a machine, which deals them out over its GPUs."""

    worker: str
    slot: int


class _Task(NamedTuple):
    """A job on its way or, without one, the look at a new worker's code."""

    seat: _Seat
    job: Job | None
    future: Future


@dataclass(eq=False)
class Cluster(Dispatcher):
    """Runs jobs on the workers of the scheduler at `address`, which may come and go."""

    address: str = ""
    _scheduler: Scheduler = field(init=False)
    _name: str = field(default="", init=False)  # empty while there is no connection
    _roll: dict[str, Worker] = field(default_factory=dict, init=False)
    _ready: set[str] = field(default_factory=set, init=False)  # the workers that may be given a job
    _failed_transfers: Counter[str] = field(default_factory=Counter, init=False)
    _roll_due: float = field(default=0, init=False)
    _deserted: bool = field(default=False, init=False)
    _refused: set[str] = field(default_factory=set, init=False)
    _slots_given: Counter[str] = field(default_factory=Counter, init=False)
    _free: list[_Seat] = field(default_factory=list, init=False)
    _tasks: dict[concurrent.futures.Future, _Task] = field(default_factory=dict, init=False)
    _spent: list[Future] = field(default_factory=list, init=False)
    _shipped: dict[str, Future] = field(default_factory=dict, init=False)

    def __enter__(self) -> Self:
        self._connect()
        return super().__enter__()

    def _connect(self) -> None:
        if not self._name:
            self._scheduler, self._name = Scheduler(self.address), uuid.uuid4().hex

    def _has_room(self) -> bool:
        self._connect()
        return self._next_seat() is not None and not (
            self.workers and self.workers <= sum(bool(t.job) for t in self._tasks.values())
        )

    def _next_seat(self) -> int | None:
        return next((i for i in reversed(range(len(self._free))) if self._free[i].worker in self._ready), None)

    def _start(self, job: Job) -> bool:
        key = job.generator["data"]
        if (index := self._next_seat()) is None or not self._ship(job, self._free[index].worker):
            return False
        seat, plugins = self._free.pop(index), pack_plugins(job.spec.components())
        call = partial(
            attempt, job, threads=self.threads, cpu_fallback=self.cpu_fallback, plugins=plugins, slot=seat.slot
        )
        self._submit(seat, job, call, job.spec.options.timeout, key, self._shipped[key])
        return True

    def _ship(self, job: Job, worker: str) -> bool:
        """Send a job's graph to this worker, unless the cluster has it. It can go with a lost worker."""
        key = job.generator["data"]
        if key in self._shipped and self._shipped[key].status == "finished":
            return True
        parcel, scatter = Parcel.of(self.data or dataset_of(job)), self._scheduler.client.scatter
        reply = self._scheduler.ask(worker, partial(scatter, [parcel], workers=[worker], hash=False, timeout=1))
        if not isinstance(reply, BaseException):
            (self._shipped[key],) = reply
            self._failed_transfers.clear()
            return True
        # Usually the worker has just died or paused, which the next roll call will show. Others are tried first.
        self._ready.discard(worker)
        self._free.sort(key=lambda seat: seat.worker != worker)
        self._roll_due = time.monotonic() + _ROLL_CALL_SECONDS
        self._failed_transfers[worker] += 1
        # A worker that dies of the graph comes back under another address, so all failures in a row count too.
        if self._failed_transfers[worker] >= _MOST_FAILED_TRANSFERS or (
            self._failed_transfers.total() >= _MOST_FAILED_TRANSFERS * len(self._roll)
        ):
            problem = f"it cannot receive the graph ({type(reply).__name__}: {reply})"
            self._refuse(worker, problem, "See its log, and whether it has the memory for the graph.")
        return False

    def _submit(self, seat: _Seat, job: Job | None, call: Any, *arguments: Any) -> None:
        future = self._scheduler.client.submit(
            relay, self._name, seat.slot, pickle.dumps(call), *arguments, workers=[seat.worker], pure=False
        )
        self._tasks[self._scheduler.begin(partial(_answer, future))] = _Task(seat, job, future)

    def _collect(self) -> list[tuple[Job, Outcome | None]]:
        # Dask sends a message every 10 ms at most, so results are released only after the next jobs have gone out.
        self._spent.clear()
        ended = self._call_roll() if time.monotonic() >= self._roll_due else []
        if not self._tasks:
            time.sleep(0 if ended else POLL_SECONDS)
        done, _ = concurrent.futures.wait(self._tasks, POLL_SECONDS, concurrent.futures.FIRST_COMPLETED)
        self._scheduler.check_connection()
        for waiting in done:
            (seat, job, future), answer = self._tasks.pop(waiting), waiting.result()
            self._spent.append(future)
            result = answer if isinstance(answer, Failure) else pickle.loads(answer)
            if job is None:
                self._admit(seat, result)
                continue
            self._free.append(seat)
            ended.append((job, result))
            if isinstance(result, Failure) and result.interrupted:
                self._roll_due = 0
        # A job that is tried again must not go to the worker that has just been lost.
        return ended if self._roll_due else ended + self._call_roll()

    def _call_roll(self) -> list[tuple[Job, Outcome | None]]:
        """Look at the workers that have come, and give up the jobs of those that have gone or paused."""
        before, self._roll = self._roll, self._scheduler.workers()
        self._refused &= self._roll.keys()
        self._ready = {address for address, worker in self._roll.items() if worker.running} - self._refused
        if not (self._ready or self._deserted):
            log.info("Waiting for workers to %s %s.", "resume at" if self._roll else "join", self.address)
        self._deserted = not self._ready
        self._roll_due = time.monotonic() + _ROLL_CALL_SECONDS * max(1, len(self._roll) / 100)
        for worker in self._roll.keys() - before.keys():
            self._submit(self._new_seat(worker), None, environment, None)
        self._free = [seat for seat in self._free if seat.worker in self._roll]
        lost = self._cancel([waiting for waiting, task in self._tasks.items() if task.seat.worker not in self._roll])
        return [
            *((job, Failure(f"Its worker {seat.worker} was lost.", interrupted=True)) for seat, job, _ in lost if job),
            *((job, None) for worker in self._roll.keys() - self._ready for job in self._take_back(worker)),
        ]

    def _take_back(self, worker: str) -> list[Job]:
        """The jobs that a paused worker has not begun. Their time-outs have not begun either, so they cannot wait."""
        held = {waiting: task for waiting, task in self._tasks.items() if task.job and task.seat.worker == worker}
        if not held:
            return []
        reply = self._scheduler.ask(worker, partial(self._scheduler.client.run, begun, workers=[worker]))
        if isinstance(reply, BaseException):
            return []
        taken = self._cancel([waiting for waiting, task in held.items() if task.future.key not in reply[worker]])
        self._free += [task.seat for task in taken]
        return [task.job for task in taken if task.job]

    def _new_seat(self, worker: str) -> _Seat:
        host = get_address_host(worker)
        self._slots_given[host] += 1
        return _Seat(worker, self._slots_given[host] - 1)

    def _admit(self, seat: _Seat, theirs: dict[str, str] | Failure) -> None:
        if isinstance(theirs, Failure):
            problem = f"it cannot run noisegraph. {theirs.reason}"
        else:
            differing = {key: ours for key, ours in environment().items() if theirs.get(key) != ours}
            problem = "; ".join(f"{key} is {theirs.get(key)} there and {ours} here" for key, ours in differing.items())
        if not problem:
            seats = self._roll[seat.worker].threads // self.threads
            self._free += [*(self._new_seat(seat.worker) for _ in range(seats - 1)), seat]
        elif seat.worker in self._scheduler.workers():
            self._refuse(seat.worker, problem, "Install there what is installed here.")

    def _refuse(self, worker: str, problem: str, remedy: str) -> None:
        message = f"The Dask worker '{self._roll[worker].name}' at {worker} is refused: {problem.rstrip('.')}."
        self._refused.add(worker)
        self._ready.discard(worker)
        if self._roll.keys() <= self._refused:
            raise InputError(f"{message}\nNo other worker is left. {remedy}")
        log.warning("%s", message)

    def _cancel(self, chosen: list[concurrent.futures.Future]) -> list[_Task]:
        tasks = [self._tasks.pop(waiting) for waiting in chosen]
        for waiting, task in zip(chosen, tasks, strict=True):
            waiting.cancel()
            task.future.release()
        return tasks

    def _stop(self) -> None:
        stopped = self._cancel([waiting for waiting, task in self._tasks.items() if task.job])
        self._free += [task.seat for task in stopped]

    def _close(self) -> None:
        if not self._name:
            return
        self._cancel(list(self._tasks))
        client = self._scheduler.client
        if self._roll and client.status == "running":
            with suppress(OSError):  # A worker that does not hear of it tidies up later by itself.
                self._scheduler.begin(partial(client.run, dismiss, self._name, on_error="ignore")).result(timeout=0.5)
        self._scheduler.close()
        self._name, self._roll_due = "", 0
        for state in (self._roll, self._ready, self._refused, self._failed_transfers, self._slots_given):
            state.clear()
        self._free, self._spent, self._shipped = [], [], {}


async def _answer(future: Future) -> bytes | Failure:
    """A task's result. A run's own errors come back as values, so any exception is the cluster's doing."""
    try:
        return await future
    except Exception as error:
        return Failure(f"Dask could not finish it ({type(error).__name__}: {error}).", interrupted=True)
