"""The tables of a report as strings, which each output format then lays out. Scores are in percent."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from noisegraph.reports import node_errors
from noisegraph.reports.analysis import OUTCOMES, TESTED, Analysis, BaselineComparison
from noisegraph.reports.cells import defined_mean
from noisegraph.reports.groups import Entry, Group

UNDEFINED = "–"
STANDINGS_KEY = (
    "Rank 1 is the highest mean. P is the chance of beating the baseline on one noise draw, over the settings where "
    "the two were tested, with a 95% interval that counts run k of all settings on one dataset as one draw. "
    "The columns after it count settings, and Holm's correction applies within each setting."
)
BEST_KEY = "cannot be told from the best, among the methods with a mean over two or more runs"
_NODE_ERROR = "± nodes"
METRIC_NAMES = {
    "accuracy": "accuracy",
    "f1": "macro-F1",
    "precision": "precision",
    "recall": "recall",
    "roc_auc": "ROC-AUC",
    "average_precision": "average precision",
    "detection_average_precision": "detection AP",
    "detection_roc_auc": "detection ROC-AUC",
}


def full_name(metric: str, capital: bool = False) -> str:
    """A metric with what it is measured on, such as "test accuracy"."""
    name = METRIC_NAMES[metric] if metric.startswith("detection_") else f"test {METRIC_NAMES[metric]}"
    return capitalised(name) if capital else name


def capitalised(text: str) -> str:
    """The text with a capital first letter. Unlike `str.capitalize`, this leaves "ROC-AUC" in capitals."""
    return text[0].upper() + text[1:]


@dataclass(frozen=True)
class Row:
    """A label and its numbers.

    Attributes:
        best: Whether it is the top row or statistically tied with it. Such rows are bold.
        verdict: The result of its test against the baseline, such as "better", if it was compared.
    """

    label: str
    values: Sequence[str]
    best: bool = False
    verdict: str = ""


@dataclass(frozen=True)
class TextTable:
    """A table whose numbers are already formatted, with `notes` to show below it."""

    title: str
    header: Sequence[str]
    rows: Sequence[Row]
    notes: Sequence[str] = ()


def fixed(value: float | None, spec: str, scale: float = 1) -> str:
    return UNDEFINED if value is None else format(scale * value, spec)


def percent(value: float | None, decimals: int = 1) -> str:
    return fixed(value, f"z.{decimals}f", 100)


def points(value: float | None, decimals: int = 1) -> str:
    """A difference of fractions in percentage points, with its sign."""
    return fixed(value, f"+z.{decimals}f", 100)


def p_value(p: float | None) -> str:
    return "<0.001" if p is not None and p < 0.001 else fixed(p, ".3f")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))


def decimals_for(analysis: Analysis, group: Group) -> int:
    """One decimal, or two where the intervals are so tight that one would hide them."""
    widths = [analysis.intervals[entry].half_width for entry in group.ranked if entry in analysis.intervals]
    return 2 if widths and median(widths) < 0.003 else 1


def summary(analysis: Analysis, group: Group) -> TextTable:
    """Each cell's score, with no comparison."""
    decimals, rows = decimals_for(analysis, group), []
    for entry in group.entries:
        seconds = fixed(_mean(entry, "compute_info", "time_training_total"), ".2f")
        values = [*_score(analysis, entry, decimals), percent(_mean(entry, "test_cls", "f1")), seconds]
        rows.append(Row(entry.label, values, entry in group.best))
    return TextTable(group.title, [*_score_header(group), "Macro-F1", "Train (s)"], rows, notes(group))


def leaderboard(analysis: Analysis, group: Group, *, planning: bool = True) -> TextTable:
    """Each cell's score and its paired difference from the baseline; with `planning`, the runs needed."""
    compared = any(entry in analysis.comparisons for entry in group.entries)
    extra = [f"Δ {analysis.baseline}", "p (Holm)", "Runs needed"][: compared * (2 + planning)]
    errors = node_errors.of_group(analysis, group).differences
    decimals, rows = decimals_for(analysis, group), []
    for entry in group.entries:
        comparison = analysis.comparisons.get(entry)
        against = _difference(comparison, decimals)[: len(extra)]
        if errors:
            against.insert(1, percent(errors.get(entry), decimals) if comparison else "")
        values = [*_score(analysis, entry, decimals), *against]
        rows.append(Row(entry.label, values, entry in group.best, comparison.verdict if comparison else ""))
    if errors:
        extra.insert(1, _NODE_ERROR)
    return TextTable(group.title, [*_score_header(group), *extra], rows, notes(group))


def leaderboard_key(analysis: Analysis, *groups: Group) -> str:
    """The legend of the column "± nodes", or "" if none of these groups' leaderboards has that column."""
    shown = any(node_errors.of_group(analysis, group).differences for group in groups)
    return f"{_NODE_ERROR}: the 95% sampling error that the shared test nodes add to Δ." if shown else ""


def standings(analysis: Analysis) -> TextTable | None:
    """Methods across groups, if there are several of each."""
    if len(analysis.groups) < 2 or not (analysis.complete_groups or analysis.comparisons):
        return None
    outcomes, ranked = analysis.outcomes, {one.label: one for one in analysis.standings}
    columns = [word for word in OUTCOMES if word in TESTED or any(o[word] for o in outcomes.values())]
    rows = []
    for label in {**ranked, **outcomes}:
        one = ranked.get(label)
        chance = "{:.2f} [{:.2f}, {:.2f}]".format(*one.improvement) if one and one.improvement else ""
        counts = [str(len(outcomes[label][word])) if label in outcomes else "" for word in columns]
        rows.append(Row(label, [fixed(one.mean_rank if one else None, ".1f"), chance, *counts]))
    header = ["Method", "Mean rank", f"P(beats {analysis.baseline})", *map(capitalised, columns)]
    note = (
        f"Mean ranks cover only the settings in which every ranked method has a mean: {len(analysis.complete_groups)}."
    )
    partial = 0 < len(analysis.complete_groups) < len(analysis.groups)
    return TextTable(f"Across {len(analysis.groups)} settings", header, rows, [note] * partial)


def details(group: Group) -> TextTable:
    """The means of the other scores."""
    columns = {
        "Test acc.": ("test_cls", "accuracy"),
        "Test F1": ("test_cls", "f1"),
        "Test AUC": ("test_cls", "roc_auc"),
        "Train acc.": ("train_cls", "accuracy"),
        "Val. acc.": ("val_cls", "accuracy"),
        "Val. clean": ("val_only_clean_cls", "accuracy"),
        "Val. recovered": ("val_only_mislabelled_corrected_cls", "accuracy"),
    }
    rows = []
    for entry in group.ranked:
        headers = [run.header for run in entry.cell.complete.values()]
        epochs = (np.array([h.get(key) for h in headers], float) for key in ("best_epoch", "stopped_at_epoch"))
        values = [percent(entry.cell.mean(*column)) for column in columns.values()]
        values += [fixed(entry.cell.mean("test_oversmoothing", "MAD"), ".3f")]
        values += [fixed(entry.cell.mean("compute_info", "time_training_total"), ".2f")]
        rows.append(Row(entry.label, [*values, *(fixed(defined_mean(epoch), ".0f") for epoch in epochs)]))
    return TextTable(group.title, ["Method", *columns, "MAD", "Train (s)", "Best epoch", "Last epoch"], rows)


def mixing_notes(group: Group) -> list[str]:
    """A sentence for each fact of the environment, such as a library's version, in which a group's runs differ."""
    return [
        f"These runs mix {name}: {listed([f'{value} ({listed(labels)})' for value, labels in values.items()])}."
        for name, values in group.mixed.items()
    ]


def notes(group: Group) -> list[str]:
    """A sentence for each cell with runs that gave no score, followed by the `mixing_notes`."""
    notes = []
    for entry in group.entries:
        if unscored := _unscored(entry):
            problems = [run.problem.splitlines()[0] for run in entry.cell.runs.values() if run.problem]
            outcome = "so it has no mean" if entry.mean is None else "left out of its mean"
            first = f" {'First problem' if len(problems) > 1 else 'Problem'}: {problems[0]}" if problems else ""
            notes.append(f"{entry.label}: {unscored} of {counted(len(entry.cell.runs), 'run')}, {outcome}.{first}")
    return notes + mixing_notes(group)


def _unscored(entry: Entry) -> str:
    return ", ".join(f"{count} {cause}" for cause, count in entry.unscored.items() if count)


def _mean(entry: Entry, part: str, key: str) -> float | None:
    return None if entry.mean is None else entry.cell.mean(part, key)


def _score_header(group: Group) -> list[str]:
    return ["Method", "Runs", f"{capitalised(METRIC_NAMES[group.metric])} (%)", "95% interval"]


def _score(analysis: Analysis, entry: Entry, decimals: int) -> list[str]:
    n, planned = len(entry.scores), len(entry.cell.runs)
    runs = str(n) if n == planned else f"{n}/{planned}"
    if entry.mean is None:
        return [runs, _unscored(entry).split(", ")[0], UNDEFINED]
    if (interval := analysis.intervals.get(entry)) is None:
        return [runs, percent(entry.mean, decimals), "none: 1 run"]
    mean, sd, low, high = (percent(v, decimals) for v in (entry.mean, interval.sd, interval.low, interval.high))
    return [runs, f"{mean} ± {sd}", f"[{low}, {high}]"]


def _difference(comparison: BaselineComparison | None, decimals: int) -> list[str]:
    if comparison is None:
        return ["", "", ""]
    text = points(comparison.difference, decimals)
    if interval := comparison.interval:
        text += f" [{points(interval.low, decimals)}, {points(interval.high, decimals)}]"
    return [text, p_value(comparison.p_holm), fixed(comparison.runs_needed, ",.0f")]
