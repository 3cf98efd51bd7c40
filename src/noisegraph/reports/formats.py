"""An analysis as Markdown, LaTeX, CSV or JSON."""

import json
import re
from collections.abc import Iterator
from typing import Any

from noisegraph import stats
from noisegraph.reports import caveats, escape, findings, node_errors, tables
from noisegraph.reports.analysis import OUTCOMES, Analysis
from noisegraph.reports.groups import Entry, Group
from noisegraph.reports.tables import TextTable

FORMAT = 1
"""The version of the JSON report."""

_KEY = (
    f"Scores in percent, as mean ± sample deviation. Bold: {tables.BEST_KEY}. "
    "Δ: paired difference from the baseline, with its 95% interval; p: paired t-test with Holm's correction."
)
# Such as "+1.2 [-0.3, +2.7]" or "<0.001". Markdown reads no markup in such values, so they are not escaped.
_NUMBERS = re.compile(r"[\d .,+\-±<\[\]]*")
# The CSV's names for the values of `_comparison`, in the same order.
_COMPARED = (
    "baseline",
    "paired_runs",
    "difference",
    "difference_low",
    "difference_high",
    "p",
    "p_holm",
    "runs_needed",
    "p_overall",
    "difference_test_node_error",
)


def markdown(analysis: Analysis) -> str:
    blocks = [f"# {escape.markdown(findings.headline(analysis))}"]
    blocks += [f"> {escape.markdown(notice)}" for notice in (*caveats.lacking_runs(analysis), *analysis.notices)]
    if overall := tables.standings(analysis):
        blocks += _markdown_section(overall, findings.plain(findings.across_groups(analysis)))
    for group in analysis.groups:
        finding = findings.plain(findings.of_group(analysis, group))
        blocks += _markdown_section(tables.leaderboard(analysis, group), finding)
    key = f"{_KEY} {tables.leaderboard_key(analysis, *analysis.groups)}".strip()
    return "\n\n".join([*filter(None, blocks), key]) + "\n"


def latex(analysis: Analysis) -> str:
    blocks = [
        r"% Needs \usepackage{booktabs}.",
        *(f"% {escape.latex(notice)}" for notice in (*caveats.lacking_runs(analysis), *analysis.notices)),
    ]
    for group in analysis.groups:
        key = [_KEY, tables.leaderboard_key(analysis, group), *caveats.of_split(analysis, group)]
        blocks.append(_latex_table(tables.leaderboard(analysis, group, planning=False), key))
    if overall := tables.standings(analysis):
        key = [tables.STANDINGS_KEY, *caveats.lacking_runs(analysis), *caveats.across_groups(analysis)]
        blocks.append(_latex_table(overall, key))
    return "\n\n".join(blocks) + "\n"


def csv(analysis: Analysis) -> str:
    """A row for each cell, with its comparison beside it."""
    rows = []
    for group, entry in _entries(analysis):
        row = _cell(analysis, group, entry)
        compared = entry in analysis.comparisons
        values = _comparison(analysis, group, entry).values() if compared else [None] * len(_COMPARED)
        row |= {"settings": json.dumps(row["settings"])} | dict(zip(_COMPARED, values, strict=True))
        limits = _limits(analysis, group, entry)
        rows.append(row | limits | {"mixes": "; ".join(limits["mixes"])})
    return escape.csv_text(list(rows[0]), (row.values() for row in rows))


def document(analysis: Analysis) -> dict[str, Any]:
    """All the numbers, with scores as fractions."""
    outcomes = analysis.outcomes
    return {
        "format": FORMAT,
        "level": stats.LEVEL,
        "runs": {state: analysis.run_counts[state] for state in ("complete", "failed", "damaged", "missing")}
        | {"all_cells_counted": analysis.all_cells_counted},
        "cells": [_cell(analysis, *place) | _limits(analysis, *place) for place in _entries(analysis)],
        "comparisons": [
            _identity(group, entry) | _comparison(analysis, group, entry) | {"one_split": group.one_split}
            for group, entry in _entries(analysis)
            if entry in analysis.comparisons
        ],
        "standings": [
            {"label": one.label, "mean_rank": one.mean_rank}
            | dict(zip(("probability_of_improvement", "low", "high"), one.improvement or [None] * 3, strict=True))
            | {word: len(outcomes[one.label][word]) if one.label in outcomes else None for word in OUTCOMES}
            for one in analysis.standings
        ],
        "notices": [
            *analysis.notices,
            *(f"{group.title}: {note}" for group in analysis.groups for note in tables.mixing_notes(group)),
        ],
    }


def _entries(analysis: Analysis) -> Iterator[tuple[Group, Entry]]:
    return ((group, entry) for group in analysis.groups for entry in group.entries)


def _identity(group: Group, entry: Entry) -> dict[str, Any]:
    return entry.cell.names | {"metric": group.metric, "label": entry.label, "settings": entry.differs}


def _cell(analysis: Analysis, group: Group, entry: Entry) -> dict[str, Any]:
    interval = analysis.intervals.get(entry)
    return {
        **_identity(group, entry),
        "n": len(entry.scores),
        **entry.unscored,
        "mean": entry.mean,
        **{key: getattr(interval, key, None) for key in ("sd", "low", "high")},
        "best": entry in group.best,
    }


def _limits(analysis: Analysis, group: Group, entry: Entry) -> dict[str, Any]:
    errors = node_errors.of_group(analysis, group)
    return {
        "one_split": group.one_split,
        "test_nodes": group.test_nodes,
        "test_node_error": errors.scores.get(entry),
        "test_node_error_at_most": errors.bounds.get(entry),
        "mixes": list(group.mixed),
    }


def _comparison(analysis: Analysis, group: Group, entry: Entry) -> dict[str, Any]:
    one = analysis.comparisons[entry]
    return {
        "baseline": one.baseline.cell.method,
        "n": len(one.differences),
        "difference": one.difference,
        **{key: getattr(one.interval, key, None) for key in ("low", "high")},
        "p": one.p,
        "p_holm": one.p_holm,
        "runs_needed": one.runs_needed,
        "p_overall": one.p_overall,
        "test_node_error": node_errors.of_group(analysis, group).differences.get(entry),
    }


def _markdown_section(table: TextTable, finding: str) -> list[str]:
    return [f"## {escape.markdown(table.title)}", escape.markdown(finding), *markdown_table(table)]


def markdown_table(table: TextTable) -> list[str]:
    """The table as one block of Markdown, followed by a block for each of its notes."""
    lines = [[escape.markdown(name) for name in table.header], [":--", *["--:"] * (len(table.header) - 1)]]
    for row in table.rows:
        label = escape.markdown(row.label)
        values = [value if _NUMBERS.fullmatch(value) else escape.markdown(value) for value in row.values]
        lines.append([f"**{label}**" if row.best else label, *values])
    grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return [grid, *map(escape.markdown, table.notes)]


def _latex_table(table: TextTable, key: list[str]) -> str:
    def line(cells: list[str]) -> str:
        return "    " + " & ".join(cells) + r" \\"

    rows = []
    for row in table.rows:
        numbers = [re.sub(r"(?<!-)-(?=\d)", "$-$", escape.latex(value)) for value in row.values]
        label = escape.latex(row.label)
        rows.append(line([rf"\textbf{{{label}}}" if row.best else label, *numbers]))
    caption = escape.latex(" ".join([f"{table.title}.", *key, *table.notes]))
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            r"  \centering\footnotesize\setlength{\tabcolsep}{3pt}",
            rf"  \caption{{{caption}}}\smallskip",
            rf"  \begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
            r"    \toprule",
            line([escape.latex(name) for name in table.header]),
            r"    \midrule",
            *rows,
            r"    \bottomrule",
            r"  \end{tabular}",
            r"\end{table}",
        ]
    )
