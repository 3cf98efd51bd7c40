"""Sealed studies: fix a question, its runs and its verdict rule, then keep a record that a sceptic can verify."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Names are imported on first use, so that reading a record never waits for PyTorch.
_HOMES = {
    "BrokenRecordError": "verifier",
    "note": "notes",
    "redact": "notes",
    "report": "reporting",
    "run": "running",
    "seal": "sealing",
    "verify": "verifying",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from noisegraph.study.notes import note as note
    from noisegraph.study.notes import redact as redact
    from noisegraph.study.reporting import report as report
    from noisegraph.study.running import run as run
    from noisegraph.study.sealing import seal as seal
    from noisegraph.study.verifier import BrokenRecordError as BrokenRecordError
    from noisegraph.study.verifying import verify as verify


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
