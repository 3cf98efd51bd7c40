"""From the estimated classes to the findings: which labels look wrong, and what their neighbours' labels are."""

import logging
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from noisegraph.auditing.scoring import Estimates
from noisegraph.datasets.reading import UserGraph
from noisegraph.datasets.reading.cells import quoted
from noisegraph.metrics.classification import binary_roc_auc

log = logging.getLogger(__name__)

_LEAST_AREA = 0.62  # Below this ROC-AUC, a wrong label cannot be told from a node that is hard to classify.
_DEVIATIONS = 3.5  # The ROC-AUC must also lie this many standard deviations above chance.
_SMALL_CLASS = 5  # A class with fewer labels gets a notice.


@dataclass(frozen=True)
class Signal:
    """How well the labels can be predicted, each without itself.

    Attributes:
        roc_auc: One class against the rest, weighted by class size. Chance gives 0.5 however unequal the classes.
        needed: The ROC-AUC that counts as a signal. It is higher for few labels, where chance varies more.
        majority: The accuracy of always naming the largest class.
    """

    roc_auc: float
    needed: float
    accuracy: float
    majority: float

    @property
    def found(self) -> bool:
        return self.roc_auc >= self.needed


@dataclass(frozen=True, eq=False)
class Findings:
    """The n labelled nodes, most suspect first.

    Attributes:
        scores: The chance that the label is wrong.
        alternatives: The likeliest class other than the label.
    """

    graph: UserGraph
    estimates: Estimates
    signal: Signal
    nodes: np.ndarray
    scores: np.ndarray
    alternatives: np.ndarray

    @cached_property
    def labels(self) -> np.ndarray:
        return self.graph.labels.codes[self.nodes]

    @cached_property
    def flagged(self) -> np.ndarray:
        """The labels that are more likely wrong than right."""
        return (self.scores > 0.5) & self.signal.found

    @property
    def noise_rate(self) -> float | None:
        return float(self.scores.mean()) if self.signal.found else None

    @cached_property
    def adjacency(self) -> csr_array:
        sources, targets = self.graph.edge_index
        starts = sources.searchsorted(np.arange(len(self.graph.ids) + 1))
        return csr_array((np.ones(len(targets), np.int32), targets, starts), shape=(len(starts) - 1,) * 2)

    @cached_property
    def neighbour_labels(self) -> np.ndarray:
        """n×C: how many of each node's neighbours carry each label."""
        carried = np.zeros(self.estimates.probabilities.shape, np.int32)
        carried[self.nodes, self.labels] = 1
        return (self.adjacency @ carried)[self.nodes]

    @property
    def degrees(self) -> np.ndarray:
        return np.diff(self.adjacency.indptr)[self.nodes]

    @property
    def homophily(self) -> float | None:
        """Of the edges between labelled nodes, the share whose ends have the same label."""
        total = self.neighbour_labels.sum()
        return float(self.neighbours_with(self.labels).sum() / total) if total else None

    def neighbours_with(self, classes: np.ndarray) -> np.ndarray:
        """For each node, how many of its neighbours carry the label that `classes` gives for that node."""
        return self.neighbour_labels[np.arange(len(classes)), classes]

    @cached_property
    def notices(self) -> list[str]:
        """Warnings about the result. Those about how the graph was read are in `graph.notices`."""
        classes = self.graph.labels.classes
        small = classes[np.bincount(self.labels, minlength=len(classes)) < _SMALL_CLASS].tolist()
        rare = (
            f"Fewer than {_SMALL_CLASS} nodes have the label {quoted(small)}. That is too few to learn a class from, "
            "so such a label may be doubted even where it is right. It may also be a typing error."
        )
        return [rare] if small else []


def find_suspects(graph: UserGraph, estimates: Estimates) -> Findings:
    nodes = np.flatnonzero(graph.labels.codes >= 0)
    labels, others = graph.labels.codes[nodes], estimates.probabilities[nodes].astype(np.float64)
    given = np.arange(len(nodes)), labels
    right, others[given] = others[given], 0
    scores = others.sum(1) / (others.sum(1) + right)  # Unlike 1 − p, this does not round to 0 for the safest labels.
    others[given] = -1
    order = np.argsort(-scores, kind="stable")
    signal = measure_signal(*estimates.signal_check)
    findings = Findings(graph, estimates, signal, nodes[order], scores[order], others.argmax(1)[order])
    for notice in findings.notices:
        log.warning("%s", notice)
    return findings


def measure_signal(labels: np.ndarray, held_out: np.ndarray) -> Signal:
    sizes = np.bincount(labels, minlength=held_out.shape[1])
    areas = [binary_roc_auc(held_out[:, c], labels == c) or 0.0 for c in range(len(sizes))]
    # The deviation under chance, by Mann and Whitney, for the largest class against the rest.
    margin = _DEVIATIONS * math.sqrt((len(labels) + 1) / (12 * sizes.max() * max(1, len(labels) - sizes.max())))
    return Signal(
        float(np.average(areas, weights=sizes)),
        max(_LEAST_AREA, min(0.5 + margin, 0.99)),
        float((held_out.argmax(1) == labels).mean()),
        float(sizes.max() / len(labels)),
    )
