"""The figures of a single run, drawn from its stored log."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from noisegraph.core.files import write_atomically
from noisegraph.reports import charts
from noisegraph.reports.rendering import Figure
from noisegraph.results import store
from noisegraph.results.records import safe_name

_SPLITS = {"train": "Training", "val": "Validation"}
_PARTS = {
    "clean_only": "correct labels",
    "only_mislabelled_factual": "wrong label memorised",
    "only_mislabelled_corrected": "true label recovered",
}
_SCORES = {"acc": "Accuracy", "f1": "Macro-F1"}
_TRAINING = {"loss": "Loss", **_SCORES} | {
    f"{key}_{part}": f"{name}, {meaning}" for key, name in _SCORES.items() for part, meaning in _PARTS.items()
}
_SMOOTHING = ("EDir", "MAD", "NumRank")


def write_plots(folder: Path) -> list[Path]:
    log = store.read_log(folder)
    config, epochs = log["config"], log["epoch_log"]
    method, dataset, noise = config["training"]["method"], config["dataset"]["name"], config["noise"]
    label = f"{safe_name(method)}_{safe_name(dataset)}_{safe_name(noise['type'])}-{noise.get('rate') or 0:.2f}"
    measured = [
        {"epoch": epoch["epoch"]}
        | {f"{split}_{key}": value for split, values in epoch["oversmoothing"].items() for key, value in values.items()}
        for epoch in epochs
        if epoch.get("oversmoothing")
    ]
    title = f"{method} on {dataset}, run {log['run_id']}"
    figures = [
        _figure(f"training_metrics_{label}", title, _TRAINING, epochs, marked=len(epochs) == 1),
        _figure(f"oversmoothing_metrics_{label}", title, {key: key for key in _SMOOTHING}, measured, marked=True),
    ]
    paths = [folder / f"{figure.name}.png" for figure in figures]
    for path, figure in zip(paths, figures, strict=True):
        write_atomically(path, figure.image("png"))
    return paths


def _figure(
    name: str, title: str, panels: Mapping[str, str], epochs: Sequence[Mapping[str, Any]], *, marked: bool
) -> Figure:
    rows: list[dict[str, Any]] = [
        {"panel": panel, "order": order, "epoch": [epoch["epoch"] for epoch in epochs]}
        | {split: [epoch.get(f"{split}_{key}") for epoch in epochs] for split in _SPLITS}
        for order, (key, panel) in enumerate(panels.items())
    ]
    rows = [row for row in rows if any(value is not None for split in _SPLITS for value in row[split])]
    spec = charts.curves(_SPLITS, None, len(rows), own_scales=True, marked=marked)
    spec["spec"] |= {"width": 240, "height": 150}
    return Figure(name, spec | {"columns": 3, "title": title}, rows)
