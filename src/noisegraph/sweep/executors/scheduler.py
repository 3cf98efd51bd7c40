"""The connection to a Dask scheduler. Dask's own calls wait for ever on a frozen process, so these have limits."""

import asyncio
import concurrent.futures
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from distributed import Client

from noisegraph.core.errors import InputError
from noisegraph.sweep.executors.process import POLL_SECONDS

_CONNECT_SECONDS = 10
_SILENT_SECONDS = 30.0  # A scheduler or a worker that says nothing for this long counts as gone.


class WorkerInfo(NamedTuple):
    """A worker that is not `running` finishes its tasks but begins none: Dask has paused it, or is retiring it."""

    name: str
    threads: int
    running: bool


class SchedulerConnection:
    def __init__(self, address: str) -> None:
        try:
            self.client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at '{address}' ({str(error) or 'timed out'}). "
                "Give the address that `dask scheduler` prints, such as tcp://10.0.0.1:8786."
            ) from None
        self._address = address
        self._heartbeats: dict[str, tuple[float, float]] = {}  # Each worker's latest, and when we first saw it.

    def check_connection(self) -> None:
        if self.client.status != "running":
            raise self._lost("has gone")

    def workers(self) -> dict[str, WorkerInfo]:
        """The workers by address, without those that have gone silent, which Dask lists for five minutes."""
        self.check_connection()
        reply = self.in_background(lambda: self.client.scheduler.identity(n_workers=-1))
        # Short waits are counted in place of the time, which would also pass while this process is suspended.
        if not any(
            concurrent.futures.wait([reply], POLL_SECONDS).done for _ in range(round(_SILENT_SECONDS / POLL_SECONDS))
        ):
            reply.cancel()
            raise self._lost(f"has not answered for {_SILENT_SECONDS:g} s")
        if reply.cancelled() or reply.exception():
            raise self._lost("has gone")
        listed, now = reply.result()["workers"], time.monotonic()
        # The scheduler's clock may differ from ours, so its times only tell whether a heartbeat is new.
        beats = {address: facts["last_seen"] for address, facts in listed.items()}
        unchanged = {address: seen for address, seen in self._heartbeats.items() if seen[0] == beats.get(address)}
        self._heartbeats = {address: (beat, now) for address, beat in beats.items()} | unchanged
        limit = _SILENT_SECONDS * max(1, len(listed) / 1000)  # Dask slows the heartbeats of a large cluster.
        return {
            address: WorkerInfo(facts["name"], facts["nthreads"], facts["status"] == "running")
            for address, facts in listed.items()
            if now - self._heartbeats[address][1] < limit
        }

    def ask_worker(self, worker: str, request: Callable[[], Any]) -> Any:
        """Make a call of the client that needs this worker, and return its result or its exception."""
        reply = self.in_background(request)
        try:
            while not concurrent.futures.wait([reply], 2 * POLL_SECONDS).done:
                if worker not in self.workers():
                    return ConnectionError("the worker was lost")
            return reply.exception() or reply.result()
        finally:
            reply.cancel()

    def in_background(self, request: Callable[[], Any]) -> concurrent.futures.Future:
        """Start a call of the client without waiting. In the client's own event loop, its methods are awaitable."""

        async def answer() -> Any:
            return await request()

        return asyncio.run_coroutine_threadsafe(answer(), self.client.loop.asyncio_loop)

    def close(self) -> None:
        with suppress(OSError):
            self.client.close(timeout=_CONNECT_SECONDS)

    def _lost(self, how: str) -> ConnectionError:
        return ConnectionError(f"The Dask scheduler at {self._address} {how}. Finished runs are kept.")
