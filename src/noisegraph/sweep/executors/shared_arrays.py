"""Passing an object with large arrays to several processes through memory-mapped files, so that they share one copy."""

import pickle
import tempfile
from pathlib import Path
from typing import Any

import numpy as np


def to_buffers(value: Any) -> list[np.ndarray]:
    """Pickle an object without copying its arrays. The first buffer is the pickle, and the rest are the arrays."""
    arrays: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(value, protocol=5, buffer_callback=arrays.append)
    return [np.frombuffer(pickled, np.uint8), *(np.frombuffer(array.raw(), np.uint8) for array in arrays)]


def save_buffers(buffers: list[np.ndarray], parent: str) -> Path:
    """Write the buffers to a new folder within `parent`, and return that folder."""
    folder = Path(tempfile.mkdtemp(dir=parent))
    for index, buffer in enumerate(buffers):
        np.save(folder / f"{index}.npy", buffer)
    return folder


def load_mapped(folder: Path) -> Any:
    """The saved object. Its arrays are mapped copy-on-write, so no edit reaches the files or another process."""
    paths = sorted(folder.glob("*.npy"), key=lambda path: int(path.stem))
    pickled, *arrays = (np.load(path, mmap_mode="c") for path in paths)
    return pickle.loads(pickled, buffers=arrays)
