"""What this process may use of the machine: its GPUs and its memory."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path

import psutil
import torch

# Linux limits a container's memory by control groups. For version 2 and version 1 of them, this gives their folder,
# the files with the limit and the usage, and the entries of memory.stat that count file cache, which can be freed.
_CGROUPS = {
    "": ("sys/fs/cgroup", "memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": (
        "sys/fs/cgroup/memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


def gpu_count() -> int:
    """How many GPUs PyTorch can compute on. It is 0 if their driver or their architecture is too old.

    Where a GPU is visible, this starts its driver, which a process forked later then cannot use. So do not ask
    on behalf of a run with `device: cpu`.
    """
    if not (visible := torch.cuda.device_count()):
        return 0
    with warnings.catch_warnings(action="ignore"):  # PyTorch would repeat its complaint in every worker.
        return visible if torch.cuda.is_available() and _has_kernels(visible) else 0


def _has_kernels(gpus: int) -> bool:
    """A CUDA build of PyTorch calls a GPU available even if it is older than all that the build was compiled for."""
    built = [int(re.sub(r"\D", "", name)) for name in torch.cuda.get_arch_list()] if torch.version.cuda else []
    capabilities = map(torch.cuda.get_device_capability, range(gpus))
    return not built or any(10 * major + minor >= min(built) for major, minor in capabilities)


def available_memory(device: torch.device | None = None) -> int:
    """The bytes that can still be allocated: on a GPU if one is given, or else within any container's limit."""
    if device is not None and device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    return max(0, min([psutil.virtual_memory().available, *_cgroup_room(Path("/"))]))


def _cgroup_room(root: Path) -> Iterator[int]:
    """What is left under the limit of this process's control group, and under that of each group above it."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller not in _CGROUPS:
            continue
        mount, limit_file, usage_file, droppable = _CGROUPS[controller]
        group = Path(path.lstrip("/"))
        for folder in (root / mount / part for part in (group, *group.parents)):
            try:
                limit, usage = (int((folder / name).read_text()) for name in (limit_file, usage_file))
                stats = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
            except (OSError, ValueError):  # A container sees only its own group, and "max" is no limit.
                continue
            yield limit - usage + sum(int(stats.get(key, 0)) for key in droppable)
