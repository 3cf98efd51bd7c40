"""Saying when a claim rests on one set of test nodes, whose luck no number of runs averages out."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from noisegraph.reports import node_errors, splits
from noisegraph.reports.tables import counted
from noisegraph.study.analysis.verdict import ClaimResult, StudyResults
from noisegraph.study.record import evidence

# Any metric but accuracy is computed anew without each part of the test nodes, for this many runs at most.
_PARTS, _RUNS = 50, 20


def sentences(results: StudyResults) -> Iterator[str]:
    """One for each `matches` or `beats` claim that has an outcome, if its runs share their test nodes."""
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


def _size(results: StudyResults, finding: ClaimResult, names: Sequence[str], runs: Sequence[int]) -> str:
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

    # The delete-a-group jackknife.
    parts, runs = min(_PARTS, count), runs[:_RUNS]
    part, without = np.random.RandomState(0).permutation(count) % parts, np.zeros(parts)
    for sign, name in signed:
        for run in runs:
            stored = results.stored(name, run)
            outputs = {key: np.array(stored[key]) for key in ("predictions", "ranks") if key in stored}
            for index in range(parts):
                kept = part != index
                rest = test._replace(labels=test.labels[kept])
                without[index] += sign * evidence.score({k: v[kept] for k, v in outputs.items()}, rest, metric)
    return node_errors.half_width((parts - 1) * float(np.var(without / len(runs))), 100 / count)
