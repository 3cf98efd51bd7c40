"""How each method fared against the baseline in every setting of a report, the untested ones included."""

from noisegraph.reports.analysis import Analysis
from noisegraph.reports.groups import Entry, Group

TESTED = ("better", "unclear", "worse")
OUTCOMES = (*TESTED, "failed", "untested")

Outcomes = dict[str, list[Group]]


def by_method(analysis: Analysis) -> dict[str, Outcomes]:
    """For each method but the baseline, the groups with each outcome. It is untested wherever it was not run."""
    entries: dict[str, dict[Group, Entry]] = {}
    for group in analysis.groups:
        for entry in group.entries:
            if entry.cell.method != analysis.baseline:
                entries.setdefault(analysis.names[entry], {})[group] = entry
    found: dict[str, Outcomes] = {}
    for name, own in entries.items():
        found[name] = {outcome: [] for outcome in OUTCOMES}
        for group in analysis.groups:
            found[name][_outcome(analysis, own[group]) if group in own else "untested"].append(group)
    return found


def is_tested(outcomes: Outcomes) -> bool:
    return any(outcomes[outcome] for outcome in TESTED)


def _outcome(analysis: Analysis, entry: Entry) -> str:
    if entry in analysis.comparisons:
        return analysis.comparisons[entry].verdict
    return "failed" if entry.cell.count("failed") else "untested"
