"""Lock files that a killed process never leaves locked, even on a file system without `flock`."""

import errno
import os
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_ABANDONED_SECONDS = 120.0  # Far more than the clocks of a cluster's machines differ by.
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, 524)  # The last is Linux's ENOTSUPP, which has no name.


@contextmanager
def locked(path: Path, timeout: float = -1) -> Iterator[None]:
    """Hold a lock file for the block, and remove it afterwards.

    The operating system frees the lock of a killed process at once. Where it cannot lock files, the file's existence
    is the lock. Its holder then keeps touching it, and one that is left untouched for two minutes is taken over.

    Args:
        timeout: Seconds to wait for another holder before raising `TimeoutError`. By default there is no limit.
    """
    from filelock import FileLock, SoftFileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    if _system_locks_files(path.parent):
        with FileLock(path, timeout=timeout, thread_local=False):
            try:
                yield
            finally:
                # Remove the file before unlocking it. A waiter that had opened it sees that it is gone, and retries.
                with suppress(OSError):
                    path.unlink()
    else:
        with warnings.catch_warnings(action="ignore"):  # filelock warns that a lifetime can end under a live holder.
            lock = SoftFileLock(path, timeout=timeout, thread_local=False, lifetime=_ABANDONED_SECONDS)
        with lock, _kept_fresh(path):
            yield


def _system_locks_files(folder: Path) -> bool:
    """Whether the file system of this folder supports locks. Lustre and NFS can be mounted without them."""
    if sys.platform == "win32":
        return True
    import fcntl

    with tempfile.TemporaryFile(dir=folder, prefix=".", suffix=".part") as probe:
        try:
            fcntl.flock(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return error.errno not in _NO_FLOCK
    return True


@contextmanager
def _kept_fresh(path: Path) -> Iterator[None]:
    """Keep updating the file's modification time during the block, to show that its holder is alive."""
    released = threading.Event()

    def touch_until_released() -> None:
        while not released.wait(_ABANDONED_SECONDS / 12):
            with suppress(OSError):
                os.utime(path)

    thread = threading.Thread(target=touch_until_released, daemon=True)
    thread.start()
    try:
        yield
    finally:
        released.set()
        thread.join()
