"""Parsed graphs on disk, as arrays that every process maps into memory and shares."""

import hashlib
import json
import logging
import os
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from noisegraph.core.files import cache_folder, write_atomically
from noisegraph.core.locks import locked
from noisegraph.datasets.convert import named_arrays
from noisegraph.datasets.dataset import Dataset, Split

log = logging.getLogger(__name__)

VERSION = 5  # raise it whenever the stored form, or the output of a reader, of `reading` or of csbm, changes

MOST_BYTES = 5 * 10**9
_IN_USE = 24 * 3600  # seconds; on a network file system, deleting a file crashes the processes that have mapped it


def file_digest(path: Path) -> str:
    """The SHA-256 of a file, which is read again only if its size, times or place have changed."""
    stat = path.stat()
    identity = (str(path.resolve()), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    note = _graphs() / "digests" / _key(identity)
    with suppress(OSError):
        if len(known := note.read_bytes()) == hashlib.sha256().digest_size:
            return known.hex()
    settled = time.time() - stat.st_mtime > 2  # or an edit in the same clock tick would go unseen
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    if settled:
        with suppress(OSError):
            write_atomically(note, digest.digest())
    return digest.hexdigest()


def cached(name: str, inputs: Iterable[object], build: Callable[[], Dataset]) -> Dataset:
    """The stored result of `build`, which depends on `inputs` alone. One process builds; the others wait."""
    entry = _graphs() / f"{name}-{_key(inputs)}"
    if dataset := _read(entry):
        return dataset
    try:
        with locked(Path(f"{entry}.lock")):
            if stored := _read(entry):
                return stored
            dataset = build()
            _evict()
            _write(entry, dataset)
    except OSError as error:
        log.warning("Could not cache %s (%s). Set NOISEGRAPH_CACHE to a writable folder.", name, error)
    return _read(entry) or dataset or build()


def _graphs() -> Path:
    return cache_folder() / f"graphs-v{VERSION}"


def _key(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:32]


def _evict() -> None:
    """Keep the latest entries that fit in `MOST_BYTES`, of this version or another, and any that may be in use."""
    entries = []
    for entry in cache_folder().glob("graphs-v*/*-*/"):
        with suppress(OSError):  # another process has just removed it
            entries.append((entry.stat().st_mtime, sum(path.stat().st_size for path in entry.iterdir()), entry))
    total = 0
    for used, size, entry in sorted(entries, reverse=True):
        total += size
        if total > MOST_BYTES and time.time() - used > _IN_USE:
            shutil.rmtree(entry, ignore_errors=True)


def _seal(entry: Path, files: list[Path]) -> str:
    """Changes when a file of the entry is lost, cut or written to, and takes no reading of the arrays."""
    stats = {path.name: path.stat() for path in sorted(files)}
    sizes_and_times = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()]
    return _key([(entry / "header.json").read_bytes(), *sizes_and_times])


def _write(entry: Path, dataset: Dataset) -> None:
    """The seal goes last, so an entry that was cut short is never read."""
    shutil.rmtree(entry, ignore_errors=True)
    entry.mkdir(exist_ok=True)
    header = {key: getattr(dataset, key) for key in ("num_classes", "normalized", "digest", "fillers", "notices")}
    try:
        for name, array in named_arrays(dataset.features, dataset.edge_index, dataset.labels, dataset.split).items():
            np.save(entry / f"{name}.npy", array)
        (entry / "header.json").write_text(json.dumps({**header, "shape": dataset.features.shape}))
        (entry / "seal").write_text(_seal(entry, list(entry.glob("*.npy"))))
    except OSError:
        shutil.rmtree(entry, ignore_errors=True)  # give a full disk its space back
        raise


def _read(entry: Path) -> Dataset | None:
    try:
        # Listed only once, so that a file which is evicted meanwhile raises an error.
        files = list(entry.glob("*.npy"))
        if (entry / "seal").read_text() != _seal(entry, files):
            return None
        header = json.loads((entry / "header.json").read_text())
        # Copy-on-write: torch accepts the arrays as writable, and no write ever reaches the file.
        arrays = {path.stem: np.asarray(np.load(path, mmap_mode="c")) for path in files}
    except (OSError, ValueError, EOFError):
        return None
    with suppress(OSError):  # a read-only cache still serves
        os.utime(entry)  # the time of its last use, for `_evict`
    header = {key: tuple(value) if isinstance(value, list) else value for key, value in header.items()}
    shape = header.pop("shape")
    if "indptr" in arrays:
        arrays["features"] = csr_array((arrays["data"], arrays["indices"], arrays["indptr"]), shape=shape)
    split = Split(*(arrays[part] for part in Split._fields)) if "train" in arrays else None
    return Dataset(arrays["features"], arrays["edge_index"], arrays["labels"], split=split, **header)
