"""Executors do jobs in worker processes, on this machine (`pool`) or on a Dask cluster (`cluster`).

An executor only calls `jobs.attempt` for each job. Its caller decides what to run and what to store.
This file does not import PyTorch, so processes that train nothing can use the package and still start at once.
"""

from __future__ import annotations

import importlib.util
from typing import TYPE_CHECKING

from noisegraph.core.errors import InputError
from noisegraph.sweep.executors.base import Executor, Outcome

if TYPE_CHECKING:
    from noisegraph.datasets import Dataset

__all__ = ["Executor", "Outcome", "make_executor"]


def make_executor(
    *,
    workers: int | None = None,
    threads: int = 1,
    scheduler: str | None = None,
    data: Dataset | None = None,
    cpu_fallback: bool = True,
    max_attempts: int = 3,
) -> Executor:
    """An executor to use in a `with` block. Its workers stay alive from one `map` to the next, until the block ends.

    Args:
        workers: The most runs at a time. By default, as many as the cores and the memory allow.
        threads: Threads for each run. Results repeat exactly only with the same number.
        scheduler: The address of a Dask scheduler, to use its cluster in place of this machine.
        data: The user's own graph, for jobs that name no registered dataset.
        cpu_fallback: Repeat on the CPU a run that exhausts a GPU's memory.
        max_attempts: How many times a job is started, if its worker dies each time, before it fails as `interrupted`.
    """
    if scheduler is None:
        from noisegraph.sweep.executors.pool import Pool

        return Pool(workers, threads, data, cpu_fallback, max_attempts)
    if importlib.util.find_spec("distributed") is None:
        raise InputError("A scheduler needs Dask. Install it with: pip install distributed")
    from noisegraph.sweep.executors.cluster import Cluster

    return Cluster(workers, threads, data, cpu_fallback, max_attempts, scheduler)
