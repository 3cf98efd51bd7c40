"""The test nodes' own sampling error: how far another sample of test nodes could move a score or a difference.

More runs on one split narrow the interval of a mean, but they are all scored on the same nodes, which may happen to be
easy or hard. A score is a sum of one contribution for each test node. We average each node's contribution over the
runs, and estimate the error from how much those averages vary between the nodes.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
from scipy import special

from noisegraph import stats
from noisegraph.reports import splits
from noisegraph.reports.analysis import Analysis
from noisegraph.reports.groups import Entry, Group
from noisegraph.results import store
from noisegraph.results.store import StoredRun

# A sample in which two methods never disagree does not show that they never would. So the variance counts this
# many further nodes that each move the score by a whole step.
_UNSEEN_NODES = 3

Contributions = tuple[np.ndarray, float]
"""Each test node's contribution to a score, centred on zero, and the most that one node can change the score."""


@dataclass(frozen=True)
class NodeErrors:
    """Half-widths of 95% intervals over samples of test nodes, for the same trained models.

    Attributes:
        scores: The error of each entry's mean, where its runs stored their result for each test node.
        differences: The error of those entries' differences from the baseline.
        bounds: An upper bound on the error of the other entries' accuracy.
    """

    scores: Mapping[Entry, float] = field(default_factory=dict)
    differences: Mapping[Entry, float] = field(default_factory=dict)
    bounds: Mapping[Entry, float] = field(default_factory=dict)


_KNOWN: WeakKeyDictionary[Group, NodeErrors] = WeakKeyDictionary()


def of_group(analysis: Analysis, group: Group) -> NodeErrors:
    """The errors in a group whose runs share their test nodes. In any other, the runs' own interval covers them."""
    if group not in _KNOWN:
        _KNOWN[group] = _measure(analysis, group) if group.one_split else NodeErrors()
    return _KNOWN[group]


def may_be_luck(analysis: Analysis, group: Group) -> list[Entry]:
    """The entries with a significant win or loss that is smaller than this error and the runs' error combined."""
    return [
        entry
        for entry, error in of_group(analysis, group).differences.items()
        if (one := analysis.comparisons[entry]).verdict in ("better", "worse")
        and one.interval
        and abs(one.difference) <= math.hypot(error, one.interval.half_width)
    ]


def half_width(variance: float, step: float) -> float:
    """The error of a score with this variance over samples of nodes, which one node can move by `step` at most."""
    return float(special.ndtri((1 + stats.LEVEL) / 2)) * math.sqrt(variance + _UNSEEN_NODES * step**2)


def _measure(analysis: Analysis, group: Group) -> NodeErrors:
    @cache
    def parts(entry: Entry, run_ids: frozenset[int]) -> Contributions | None:
        return _mean_contributions((entry.cell.runs[run_id] for run_id in sorted(run_ids)), group.metric)

    scores, differences, bounds = {}, {}, {}
    for entry in group.ranked:
        if own := parts(entry, frozenset(entry.scores)):
            scores[entry] = half_width(np.square(own[0]).sum(), own[1])
        if one := analysis.comparisons.get(entry):
            shared = frozenset(entry.scores.keys() & one.baseline.scores.keys())
            if (own := parts(entry, shared)) and (other := parts(one.baseline, shared)):
                # One node of a rare class can move a ROC-AUC far, but it mostly moves both methods' alike.
                differences[entry] = half_width(np.square(own[0] - other[0]).sum(), 1 / len(own[0]))
    if group.metric == "accuracy" and (count := group.test_nodes or splits.least_count(group.complete)):
        # The error is greatest if all runs were right on the same nodes.
        means = {entry: entry.mean or 0 for entry in group.ranked if entry not in scores}
        bounds = {entry: half_width(mean * (1 - mean) / count, 1 / count) for entry, mean in means.items()}
    return NodeErrors(scores, differences, bounds)


def _mean_contributions(runs: Iterable[StoredRun], metric: str) -> Contributions | None:
    """The nodes' contributions averaged over the runs, or None unless every run stored what this metric needs."""
    total, step, count = np.zeros(1), 0.0, 0
    for run in runs:
        if (parts := _contributions(run, metric)) is None:
            return None
        total, step, count = total + parts[0], parts[1], count + 1
    return total / count, step


def _contributions(run: StoredRun, metric: str) -> Contributions | None:
    if metric not in ("accuracy", "roc_auc") or not (count := splits.recorded_count([run])):
        return None
    scores = run.result["test_cls"]
    correct = _stored(run, "test_correct", store.read_test_correct, count)
    # A file that does not give the log's score is damaged, or belongs to another run.
    if correct is None or abs(correct.mean() - scores["accuracy"]) > 1e-6:
        return None
    if metric == "accuracy":
        return (correct - correct.mean()) / count, 1 / count
    probabilities = _stored(run, "test_probabilities", store.read_test_probabilities, count)
    if probabilities is None:
        return None
    return _auc_contributions(probabilities, (probabilities > 0.5) == correct, scores["roc_auc"])


def _auc_contributions(probabilities: np.ndarray, positive: np.ndarray, area: float) -> Contributions | None:
    """A node contributes to the ROC-AUC the share of the other class that it is ranked correctly against (DeLong)."""
    positives, negatives = int(positive.sum()), int((~positive).sum())
    if not positives or not negatives:
        return None
    others_below = stats.ranks(probabilities)
    for members in (positive, ~positive):
        others_below[members] -= stats.ranks(probabilities[members])
    shares = np.where(positive, others_below / negatives, 1 - others_below / positives)
    if abs(shares.mean() - area) > 2e-3:  # The tolerance allows for ties caused by storing in single precision.
        return None
    return (shares - shares.mean()) / np.where(positive, positives, negatives), 1 / min(positives, negatives)


def _stored(run: StoredRun, key: str, read: Callable[[Path], np.ndarray | None], count: int) -> np.ndarray | None:
    """A value for each test node. A study's runs have no folder, so their header holds it."""
    values = run.header[key] if key in run.header else read(run.folder)
    return values if values is not None and values.shape == (count,) else None
