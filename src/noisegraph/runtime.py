"""The state of the process during a run: its device, threads and random generators."""

import ctypes
import logging
import os
import platform
import random
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import numpy as np
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before threadpoolctl looks for it)
import torch
from threadpoolctl import ThreadpoolController

from noisegraph.errors import InputError
from noisegraph.machine import gpu_count

log = logging.getLogger(__name__)


def choose_device(name: str | None) -> torch.device:
    if name == "cpu" or not (available := gpu_count()):
        if name != "cpu" and torch.cuda.device_count():
            log.warning(
                "PyTorch sees a GPU but cannot use it, so the CPU is used. "
                "Update the driver, or install a build of PyTorch that supports this driver and GPU."
            )
        elif name not in (None, "cpu"):
            log.warning("device is %s, but PyTorch finds no GPU, so the CPU is used.", name)
        return torch.device("cpu")
    index = torch.device(name or "cuda").index
    if index is not None and index >= available:
        raise InputError(f"device is {name}, but the GPUs here are numbered from 0 to {available - 1}.")
    return torch.device("cuda", torch.cuda.current_device() if index is None else index)


def clock(device: torch.device) -> float:
    """Wall-clock seconds, once the device has finished its work."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter()


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators, which layers and plug-ins draw from, and put them back afterwards."""
    gpus = [device.index] if device.type == "cuda" else []
    with ExitStack() as restore:
        restore.enter_context(torch.random.fork_rng(gpus))
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        torch.default_generator.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed % 2**32)  # noqa: NPY002
        if gpus:
            torch.cuda.default_generators[device.index].manual_seed(seed)
        if gpus and not torch.are_deterministic_algorithms_enabled():
            restore.callback(torch.use_deterministic_algorithms, False)
            torch.use_deterministic_algorithms(True, warn_only=True)
        yield


@contextmanager
def computing(threads: int) -> Iterator[None]:
    """Compute on a fixed number of threads, since the order of a sum, and so a result, depends on it."""
    _keep_freed_memory()
    with ExitStack() as restore:
        restore.callback(torch.set_num_threads, torch.get_num_threads())
        restore.enter_context(_thread_pools().limit(limits=threads, user_api="blas"))
        torch.set_num_threads(threads)
        # Weight decay drives unused weights down to subnormal numbers, on which many CPUs are very slow.
        restore.callback(torch.set_flush_denormal, False)
        torch.set_flush_denormal(True)
        yield


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@cache
def _keep_freed_memory() -> None:
    """Stop glibc from handing each epoch's tensors back to the kernel, which would zero them for the next."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 256 << 20)
        libc.mallopt(trim_threshold, 512 << 20)
    # oneDNN keeps a kernel for each of the last 1,024 shapes, and every mini-batch has its own. Scattered among
    # the freed tensors, they stop that memory from being reused, which on a large graph wastes gigabytes.
    for cache_size in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache_size, "64")
