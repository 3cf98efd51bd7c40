"""The caution for a claim whose runs all share one test set, with that set's sampling error.

More runs cannot reduce this error, so the claim's interval does not include it.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from noisegraph.reports import node_errors, splits
from noisegraph.reports.tables import counted
from noisegraph.study.analysis.verdict import Finding, StudyResults
from noisegraph.study.record import evidence

# The jackknife for metrics other than accuracy uses this many groups of test nodes, and at most this many runs.
_PARTS, _RUNS = 50, 20


def sentences(results: StudyResults) -> Iterator[str]:
    """A caution for each `matches` or `beats` claim that has an outcome, if its runs share their test nodes."""
    for finding in results.findings:
        claim, plan = finding.claim, results.plan
        if claim.rule == "precision" or not finding.interval:
            continue
        names = [claim.cell, *filter(None, [claim.over])]
        trained = [name for name in names if plan.cells[name].config]
        runs = [run for name, run in results.runs_of(claim) if name == claim.cell]
        if len({plan.labels[plan.cells[name].labels][run] for name in trained for run in runs}) != 1:
            continue
        nodes = counted(len(results.test_set(trained[0], runs[0]).nodes), "test node")
        whose = "its runs" if trained == names else f"the runs of {trained[0]}"
        yield (
            f"The outcome of the claim {claim.id} holds for one split only: {whose} share their {nodes}. "
            f"{_size(results, finding, trained, runs)}"
        ).rstrip()


def _size(results: StudyResults, finding: Finding, names: Sequence[str], runs: Sequence[int]) -> str:
    """A sentence that gives the sampling error, or an empty one if it cannot be estimated."""
    if not math.isfinite(error := _half_width(results, names, runs)):
        return ""
    what = "the difference" if len(names) > 1 else f"the mean of {names[0]}"
    by_graph = (results.plan.cells[names[0]].config or {})["dataset"]["name"] in splits.SPLIT_BY_GRAPH
    size = f"±{error:.2f} points" + " (or more, as they come in whole graphs)" * by_graph
    sentence = f"Their 95% sampling error, which more runs cannot remove, is {size} for {what}"
    if len(names) > 1 and finding.interval and finding.outcome != "inconclusive":
        gap = abs(finding.interval.mean - float(finding.claim.value))
        sentence += ", which could explain this outcome" * (gap <= math.hypot(error, finding.interval.half_width))
    return f"{sentence}."


def _half_width(results: StudyResults, names: Sequence[str], runs: Sequence[int]) -> float:
    """The 95% half-width, over samples of test nodes, of one cell's mean or of the difference between two."""
    test, metric = results.test_set(names[0], runs[0]), results.plan.cells[names[0]].metric
    count, signed = len(test.nodes), list(zip((1, -1), names, strict=False))
    if metric == "accuracy":
        by_node = sum(sign * results.correct(name, run) for sign, name in signed for run in runs) / len(runs)
        return 100 * node_errors.half_width(float(np.var(by_node)) / count, 1 / count)

    # The delete-a-group jackknife: compute the score again with each group of test nodes left out in turn.
    parts, runs = min(_PARTS, count), runs[:_RUNS]
    part, without = np.random.RandomState(0).permutation(count) % parts, np.zeros(parts)
    for sign, name in signed:
        for run in runs:
            stored = results.evidence_of(name, run)
            outputs = {key: np.array(stored[key]) for key in ("predictions", "ranks") if key in stored}
            for index in range(parts):
                kept = part != index
                rest = test._replace(labels=test.labels[kept])
                without[index] += sign * evidence.score({k: v[kept] for k, v in outputs.items()}, rest, metric)
    return node_errors.half_width((parts - 1) * float(np.var(without / len(runs))), 100 / count)
