"""The figures of a report: each one's numbers, in the form that its chart takes. Scores are in percent."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from noisegraph.reports import charts, oversmoothing
from noisegraph.reports.analysis import Analysis
from noisegraph.reports.cells import StoredCell, grouped
from noisegraph.reports.groups import Entry, Group
from noisegraph.reports.rendering import Figure, Spec, slug
from noisegraph.reports.tables import full_name
from noisegraph.results import store

log = logging.getLogger(__name__)

MOST_POINTS = 1_000
"""A scatter draws an even sample of this many runs. Its statistics use them all."""

ACCURACY_CURVES = {
    "train_acc": "Training labels",
    "val_acc": "Validation labels",
    "train_acc_only_mislabelled_factual": "Wrong label memorised",
    "train_acc_only_mislabelled_corrected": "True label recovered",
}
LOSS_CURVES = {"train_loss": "Training", "val_loss": "Validation"}

Drawings = dict[str, tuple[Spec, Sequence[Mapping[str, Any]]]]
"""For each kind of figure, its Vega-Lite spec and its rows of data."""


def of_group(analysis: Analysis, sample: oversmoothing.ScoresAndMeasures, epochs: int) -> dict[str, Figure]:
    """Whichever figures a group has the numbers for. A curve is drawn through at most `epochs` points."""
    group = sample.group
    drawings = of_methods(analysis, group) | _of_training(group, epochs) | _of_smoothing(analysis, sample)
    return {kind: Figure(slug(f"{group.title} {kind}"), *drawing) for kind, drawing in drawings.items()}


def against_noise(analysis: Analysis, series: Sequence[Group]) -> dict[str, Figure]:
    """For each noise type with several rates, the score against the rate. Clean labels stand for rate 0."""
    kinds = grouped(series, lambda group: group.cell.noise_type)
    clean = kinds.pop("clean", [])
    figures = {}
    for kind, noisy in kinds.items():
        groups = noisy if noisy[0].cell.noise_rate == 0 else clean + noisy
        if len(groups) > 1 and (scored := next((group for group in groups if group.ranked), None)):
            rows = _noise_rows(analysis, groups)
            name = slug(f"{groups[0].series_title} {kind} noise-rate")
            figures[kind] = Figure(name, charts.against_noise(_title(scored), len(rows)), rows)
    return figures


def mean_curves(cell: StoredCell, keys: Sequence[str]) -> np.ndarray:
    """[epochs, keys]: means over runs, up to the epoch where half of the runs have stopped.

    Later epochs would show only the runs that happened to go on improving.
    """
    runs = []
    for run in cell.complete.values():
        try:
            runs.append(store.read_curves(run.folder))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            log.warning("The epochs in %s are damaged (%s), so the curves leave them out.", run.folder, error)
    length = sorted(map(len, runs))[len(runs) // 2] if runs else 0
    values = np.full((len(keys), len(runs), length), np.nan, np.float32)
    for index, curves in enumerate(runs):
        for column, key in zip(values, keys, strict=True):
            if key in (curves.dtype.fields or ()):
                column[index, : len(curves)] = curves[key][:length]
    with np.errstate(invalid="ignore"):  # An epoch that no run defines stays NaN.
        return (np.nansum(values, axis=1, dtype=float) / np.isfinite(values).sum(axis=1)).T


def of_methods(analysis: Analysis, group: Group) -> Drawings:
    """The figures with one mark for each method: scores, differences, memorisation and cost."""
    rows = [_method_row(analysis, entry) | {"order": order} for order, entry in enumerate(group.ranked)]
    compared = any(entry in analysis.comparisons for entry in group.ranked)
    score, count = ("mean", _title(group)), len(rows)
    drawings: Drawings = {"scores": (charts.forest(score[1], count, differences=False, legend=compared), rows)}
    if compared:
        title = f"Difference from {analysis.baseline} (points)"
        drawings["differences"] = charts.forest(title, count, differences=True, legend=True), rows
    scatters = {
        "memorisation": (
            ("memorised", "Wrong labels memorised (%)"),
            ("recovered", "True labels recovered (%)"),
        ),
        "validation": (
            ("val_clean", "Correct labels predicted (%)"),
            ("val_recovered", "True labels recovered (%)"),
        ),
        "time": (("seconds", "Training time (s, log scale)"), score),
        "flops": (("gflop", "Training GFLOP (log scale)"), score),
    }
    for kind, (x, y) in scatters.items():
        if any(row[x[0]] is not None and row[y[0]] is not None for row in rows):
            costs = [row[x[0]] for row in rows if row[x[0]]] if y is score else []
            drawings[kind] = charts.labelled_scatter(x, y, count, costs), rows
    return drawings


def _method_row(analysis: Analysis, entry: Entry) -> dict[str, Any]:
    cell, interval, comparison = entry.cell, analysis.intervals.get(entry), analysis.comparisons.get(entry)
    fractions = {
        "mean": entry.mean,
        "memorised": cell.mean("train_only_mislabelled_factual_cls", "accuracy"),
        "recovered": cell.mean("train_only_mislabelled_corrected_cls", "accuracy"),
        "val_clean": cell.mean("val_only_clean_cls", "accuracy"),
        "val_recovered": cell.mean("val_only_mislabelled_corrected_cls", "accuracy"),
    }
    if interval:
        fractions |= {"low": interval.low, "high": interval.high}
    if comparison or cell.method == analysis.baseline:
        fractions["gap"] = comparison.difference if comparison else 0
    if comparison and comparison.interval:
        fractions |= {"gap_low": comparison.interval.low, "gap_high": comparison.interval.high}
    flops = cell.mean("compute_info", "flops_training_total")
    seconds, gflop = _short([cell.mean("compute_info", "time_training_total") or None, flops / 1e9 if flops else None])
    return {
        **_marker(analysis, entry),
        **{key: _percent(value) for key, value in fractions.items()},
        "runs": [_percent(score) for score in entry.scores.values()],
        "seconds": seconds,
        "gflop": gflop,
    }


def _marker(analysis: Analysis, entry: Entry) -> dict[str, str]:
    comparison = analysis.comparisons.get(entry)
    verdict = comparison.verdict if comparison and comparison.interval else "unclear"
    return {
        "method": entry.label,
        "verdict": "baseline" if entry.cell.method == analysis.baseline else verdict,
    }


def _noise_rows(analysis: Analysis, groups: Sequence[Group]) -> list[dict[str, Any]]:
    by_label = [{analysis.names[entry]: entry for entry in group.ranked} for group in groups]
    baselines = [found[0].mean if len(found := analysis.baselines(group)) == 1 else None for group in groups]
    rows = []
    for order, label in enumerate(dict.fromkeys(label for entries in by_label[::-1] for label in entries)):
        entries = [one.get(label) for one in by_label]
        intervals = [entry and analysis.intervals.get(entry) for entry in entries]
        columns: dict[str, list[Any]] = {
            "rate": [group.cell.noise_rate for group in groups],
            "mean": [entry and entry.mean for entry in entries],
            **{end: [getattr(interval, end, None) for interval in intervals] for end in ("low", "high")},
            "baseline": baselines,
        }
        rows.append({"method": label, "order": order} | {k: list(map(_percent, v)) for k, v in columns.items()})
    return rows


def _of_training(group: Group, epochs: int) -> Drawings:
    keys, rows = [*ACCURACY_CURVES, *LOSS_CURVES], []
    for order, entry in enumerate(group.ranked):
        means = mean_curves(entry.cell, keys)
        defined = np.flatnonzero(np.isfinite(means).any(axis=1))
        if len(defined):
            shown = defined[_spread(len(defined), epochs)]
            accuracies, losses = np.split(means[shown].T, [len(ACCURACY_CURVES)])
            columns = [*(100 * accuracies).round(1).tolist(), *losses.round(3).tolist()]
            rows.append(
                {"panel": entry.label, "order": order, "epoch": shown.tolist()} | dict(zip(keys, columns, strict=True))
            )
    if not rows:
        return {}
    series = {key: name for key, name in ACCURACY_CURVES.items() if group.cell.has_noise or "mislabelled" not in key}
    return {
        "curves": (charts.curves(series, "Accuracy (%)", len(rows)), rows),
        "losses": (charts.curves(LOSS_CURVES, None, len(rows), own_scales=True), rows),
    }


def _of_smoothing(analysis: Analysis, sample: oversmoothing.ScoresAndMeasures) -> Drawings:
    group, title = sample.group, _title(sample.group)
    if len(sample.runs) < 3 or np.isnan(sample.runs[:, 1:]).all():
        return {}
    drawn = np.vstack([sample.means, sample.runs[_spread(len(sample.runs), MOST_POINTS)]])
    drawn[:, -1] = np.log10(np.where(drawn[:, -1] > 0, drawn[:, -1], np.nan))
    means, axes = drawn[: len(sample.means)], ["score", *oversmoothing.PREDICTORS, "log10 EDir"]
    columns = dict(zip(axes, map(_short, drawn.T.tolist()), strict=True))
    rows = [{"method": [entry.label for entry in group.ranked], **columns}]
    drawings: Drawings = {"oversmoothing": (charts.against_measures(title, axes[1:]), rows)}
    if len(means) > 1:
        lowest, highest = np.fmin.reduce(means), np.fmax.reduce(means)
        levels = ((means - lowest) / np.where(highest > lowest, highest - lowest, np.nan)).round(2).tolist()
        lines = [
            _marker(analysis, entry) | {"level": level[::-1]} for entry, level in zip(group.ranked, levels, strict=True)
        ]
        drawings["parallel"] = charts.parallel(axes[::-1], len(lines)), lines
    points, model = oversmoothing.fit([sample])
    if model:
        shown = _spread(len(points), MOST_POINTS)
        row = {"actual": _short(points[shown, 0]), "fitted": _short(model.fitted[shown])}
        drawings["regression"] = charts.predicted(title), [row]
    return drawings


def _title(group: Group) -> str:
    return f"{full_name(group.metric, capital=True)} (%)"


def _spread(count: int, most: int) -> np.ndarray:
    """At most `most` evenly spread positions out of `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _percent(value: float | None) -> float | None:
    return None if value is None else round(100 * value, 2)


def _short(values: Iterable[float | None]) -> list[float | None]:
    """Four significant digits, which is all that a drawing shows."""
    return [None if value is None else float(f"{value:.4g}") for value in values]
