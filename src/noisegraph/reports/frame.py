"""Stored runs as a data frame."""

import logging
from typing import TYPE_CHECKING, Any

from noisegraph.core.files import PathLike
from noisegraph.reports.cells import number, read_cells
from noisegraph.results.store import StoredRun

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


def load_results(*folders: PathLike) -> "pd.DataFrame":
    """Read stored runs into a pandas DataFrame, for an analysis of your own.

    Args:
        *folders: Results folders that a sweep wrote, or folders of single cells. By default, `results`.

    Returns:
        One row for each run. The columns are `dataset`, `backbone`, `method`, `noise_type`, `noise_rate`, `run_id`,
        `state` and `problem`; the scores, such as `test_accuracy` and `time_training_total`; every setting under its
        dotted key, such as `training.lr`; and `source`, `data_digest`, `code_digest` and `folder`. A failed, damaged
        or missing run has NaN for its scores.

    Example:
        >>> import noisegraph
        >>> config = {
        ...     "dataset": {"name": "csbm", "num_nodes": 300},
        ...     "noise": {"type": "uniform", "rate": 0.3},
        ...     "model": {"name": "gcn"},
        ...     "training": {"method": "standard", "epochs": 20},
        ... }
        >>> sweep = noisegraph.run_sweep(config, "results", num_runs=2, progress=False)
        >>> noisegraph.load_results("results")[["method", "run_id", "state", "training.epochs"]]
             method  run_id     state  training.epochs
        0  standard       1  complete               20
        1  standard       2  complete               20
    """
    import pandas as pd

    cells, notices = read_cells(folders or ["results"])
    for notice in notices:
        log.warning(notice)
    names, scores, context = [], [], []
    for cell in cells:
        origin = {"source": cell.source, "data_digest": cell.generator.get("data"), "code_digest": cell.code}
        for run_id, run in cell.runs.items():
            names.append(cell.names | {"run_id": run_id, "state": run.state, "problem": run.problem})
            scores.append(_scores(run))
            context.append({**cell.settings, **origin, "folder": str(run.folder)})
    return pd.concat([pd.DataFrame(names), pd.DataFrame(scores, dtype=float), pd.DataFrame(context)], axis=1)


def _scores(run: StoredRun) -> dict[str, Any]:
    scores: dict[str, Any] = {}
    for part, values in run.result.items():
        if isinstance(values, dict):
            subset = part.removesuffix("_cls").replace("_oversmoothing", "")
            prefix = "" if part == "compute_info" else f"{subset}_"
            scores |= {prefix + key: number(run, part, key) for key in values}
    realised = run.header.get("realised_noise_rate") or {}
    scores |= {f"{split}_realised_noise_rate": rate for split, rate in realised.items()}
    return scores | {key: run.header.get(key) for key in ("best_epoch", "stopped_at_epoch")}
