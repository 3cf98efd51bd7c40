"""Where files go, and writing them so that a reader never sees half of one."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

PathLike = str | os.PathLike[str]


def user_path(path: PathLike) -> Path:
    """A path as a shell reads it: `~` is the home folder, and an unknown `~name` stays as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111  (pathlib raises on the latter)


def nearest_existing(path: Path, exists: Callable[[Path], bool] = os.path.lexists) -> Path:
    """The path itself, or else the closest folder above it that exists. By default a broken link exists too."""
    return next(filter(exists, (path, *path.absolute().parents)))


def cache_folder() -> Path:
    """Where to keep what can be made again."""
    return user_path(os.environ.get("NOISEGRAPH_CACHE") or user_cache_path("noisegraph"))


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` in one step. If the write fails, whatever was there before stays."""
    with drafted({path: content}):
        pass


@contextmanager
def drafted(contents: Mapping[Path, bytes]) -> Iterator[None]:
    """Write several files under other names, run the block, and only then move them into place, in order.

    So a full disk is found before anything has been replaced or removed.
    """
    drafts = {path: path.with_name(f".{path.name}.{os.urandom(4).hex()}.part") for path in contents}
    for folder in {path.parent for path in contents}:
        folder.mkdir(parents=True, exist_ok=True)
    try:
        for path, draft in drafts.items():
            try:
                draft.write_bytes(contents[path])
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(path)) from None
        yield
        for path, draft in drafts.items():
            draft.replace(path)
    except BaseException:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
        raise
