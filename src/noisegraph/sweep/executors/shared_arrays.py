"""Handing an object with large arrays to several processes, which then share one copy of them."""

import pickle
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Parcel:
    """A pickled object, with the memory of its arrays kept apart and not copied."""

    head: bytes
    arrays: list[np.ndarray]

    @staticmethod
    def of(value: Any) -> "Parcel":
        buffers: list[pickle.PickleBuffer] = []
        head = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        return Parcel(head, [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers])

    def save(self, scratch: Path) -> "SavedParcel":
        folder = Path(tempfile.mkdtemp(dir=scratch))
        paths = tuple(folder / f"{index}.npy" for index in range(len(self.arrays)))
        for path, array in zip(paths, self.arrays, strict=True):
            np.save(path, array)
        return SavedParcel(self.head, paths)


@dataclass(frozen=True)
class SavedParcel:
    head: bytes
    paths: tuple[Path, ...]

    def open(self) -> Any:
        # Copy-on-write: the arrays count as writable, and no write reaches the file or another process.
        return pickle.loads(self.head, buffers=[np.load(path, mmap_mode="c") for path in self.paths])
