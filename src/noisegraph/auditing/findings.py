"""From a method's judgement to conclusions: which labels to doubt, how many, and on what evidence."""

import logging
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from noisegraph.auditing.scoring import Judgement
from noisegraph.datasets.reading import UserGraph
from noisegraph.datasets.reading.cells import quoted
from noisegraph.metrics.classification import binary_roc_auc

log = logging.getLogger(__name__)

_LEAST_AREA = 0.62  # Below this ROC-AUC, a wrong label cannot be told from a node that is hard to classify.
_DEVIATIONS = 3.5
_SMALL_CLASS = 5


@dataclass(frozen=True)
class Signal:
    """How well the labels can be predicted, each without itself.

    Attributes:
        roc_auc: One class against the rest, weighted by class size. Chance gives 0.5 however unequal the classes.
        needed: The ROC-AUC that counts as a signal. It is higher for few labels, which luck can fit.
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
    judgement: Judgement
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
    def votes(self) -> np.ndarray:
        """n×C: how many of each node's neighbours carry each label."""
        carried = np.zeros(self.judgement.beliefs.shape, np.int32)
        carried[self.nodes, self.labels] = 1
        return (self.adjacency @ carried)[self.nodes]

    @property
    def degrees(self) -> np.ndarray:
        return np.diff(self.adjacency.indptr)[self.nodes]

    @property
    def homophily(self) -> float | None:
        """Of the edges between labelled nodes, the share whose ends have the same label."""
        total = self.votes.sum()
        return float(self.votes_for(self.labels).sum() / total) if total else None

    def votes_for(self, classes: np.ndarray) -> np.ndarray:
        return self.votes[np.arange(len(classes)), classes]

    @cached_property
    def notices(self) -> list[str]:
        """What to know about the result, beyond how the graph was read."""
        classes = self.graph.labels.classes
        small = classes[np.bincount(self.labels, minlength=len(classes)) < _SMALL_CLASS].tolist()
        rare = (
            f"Fewer than {_SMALL_CLASS} nodes have the label {quoted(small)}. That is too few to learn a class from, "
            "so such a label may be doubted even where it is right. It may also be a typing error."
        )
        return [rare] if small else []


def conclude(graph: UserGraph, judgement: Judgement) -> Findings:
    nodes = np.flatnonzero(graph.labels.codes >= 0)
    labels, others = graph.labels.codes[nodes], judgement.beliefs[nodes].astype(np.float64)
    given = np.arange(len(nodes)), labels
    right, others[given] = others[given], 0
    scores = others.sum(1) / (others.sum(1) + right)  # Unlike 1 − p, this still ranks the labels at either end.
    others[given] = -1
    order = np.argsort(-scores, kind="stable")
    signal = measure_signal(*judgement.trial)
    findings = Findings(graph, judgement, signal, nodes[order], scores[order], others.argmax(1)[order])
    for notice in findings.notices:
        log.warning("%s", notice)
    return findings


def measure_signal(labels: np.ndarray, held_out: np.ndarray) -> Signal:
    sizes = np.bincount(labels, minlength=held_out.shape[1])
    areas = [binary_roc_auc(held_out[:, c], labels == c) or 0.0 for c in range(len(sizes))]
    # The deviation under chance, by Mann and Whitney, for the largest class against the rest.
    luck = _DEVIATIONS * math.sqrt((len(labels) + 1) / (12 * sizes.max() * max(1, len(labels) - sizes.max())))
    return Signal(
        float(np.average(areas, weights=sizes)),
        max(_LEAST_AREA, min(0.5 + luck, 0.99)),
        float((held_out.argmax(1) == labels).mean()),
        float(sizes.max() / len(labels)),
    )
