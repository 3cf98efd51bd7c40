"""Sealed studies: fix a question, its runs and its verdict rule, then keep a record that a sceptic can verify.

The public functions are in `sealing`, `running`, `verifying`, `reporting` and `notes`, and the folders hold what those
use. `verifier` defines which sequences of events make a valid record, and is copied into each one as `verify.py`.

A *cell* is an arm of the plan or, if the arm sweeps, one combination of its settings. A *run* is a cell with a run id.
"""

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
