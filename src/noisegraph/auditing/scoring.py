"""Each node's true class, as judged by a model that never saw that node's label."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from noisegraph import memory
from noisegraph.config import Spec
from noisegraph.core import machine
from noisegraph.core.errors import InputError
from noisegraph.core.progress import progress_bar
from noisegraph.datasets import Dataset
from noisegraph.datasets.reading import UserGraph
from noisegraph.graph import Graph
from noisegraph.graph.dense import log_softmax, softmax
from noisegraph.methods.sieve import Sieve
from noisegraph.methods.sieve.noise_model import NoiseModel, fit_noise_model
from noisegraph.methods.sieve.witnesses import LEARNT
from noisegraph.training.loop import fit
from noisegraph.training.method import Method
from noisegraph.training.task import Batch, Task

FOLDS = 5
_VALIDATION_EVERY = 8  # Of the labels outside a fold, one in so many chooses the epoch.
_MOST_ON_TRIAL = 200_000
_FEWEST = 2 * FOLDS  # Labels, for each fold to have some to score, to train on and to validate.


@dataclass(frozen=True, eq=False)
class Judgement:
    """What a method makes of a graph with N nodes in C classes.

    Attributes:
        trial: Some labels, and probabilities for them that not even the noise model's weights have seen.
        beliefs: N×C probabilities of the true class. For a labelled node they take its label into account too.
        transition: C×C. The chance that a node of the row's class carries the column's label.
    """

    trial: tuple[np.ndarray, np.ndarray]
    beliefs: np.ndarray
    transition: np.ndarray


class _Fitted(NamedTuple):
    """A method's K × n × C held-out scores, which of them are learnt, their noise model, and its other predictions."""

    evidence: Tensor
    learnt: slice
    noise: NoiseModel
    others: Tensor


def judge(data: UserGraph, spec: Spec, device: torch.device) -> Judgement:
    _check_fits(data, spec)
    graph, codes = Graph.build(data.features, data.edge_index, device), torch.from_numpy(data.labels.codes).to(device)
    nodes, classes = (codes >= 0).nonzero()[:, 0], len(data.labels.classes)
    labelled = _batch(graph, nodes, codes[nodes])
    by = _by_sieve if spec.component("method").target is Sieve else _by_cross_validation
    evidence, learnt, noise, others = by(labelled, classes, spec)
    beliefs = evidence.new_empty(graph.num_nodes, classes)
    beliefs[nodes], beliefs[labelled.others] = noise.posterior(noise.logits(evidence), labelled.labels), others
    trial = _trial(evidence, learnt, labelled.labels, spec.options.seed)
    return Judgement(trial, beliefs.numpy(force=True), noise.transition.numpy(force=True))


def method_for(spec: Spec, train: Batch, val: Batch, classes: int, seed: int) -> Method:
    train, val = (_batch(part.graph, part.nodes, part.labels) for part in (train, val))
    task = Task(train, val, classes, spec.model, spec.training, seed, spec.params_of("backbone"))
    return spec.component("method").target(spec.params_of("method"), task).to(task.device)


def _by_sieve(labelled: Batch, classes: int, spec: Spec) -> _Fitted:
    sieve = method_for(spec, labelled, labelled[labelled.ids[:0]], classes, spec.options.seed)
    assert isinstance(sieve, Sieve)
    sieve.prepare()
    others = labelled.others
    predicted = softmax(sieve.infer(labelled.graph, others).logits) if len(others) else sieve.evidence[0, :0]
    return _Fitted(sieve.evidence, LEARNT, sieve.fitted.noise, predicted)


def _by_cross_validation(labelled: Batch, classes: int, spec: Spec) -> _Fitted:
    evidence, others = map(_testimony, out_of_fold(labelled, classes, spec))
    noise = fit_noise_model(evidence, labelled.labels, slice(None))
    return _Fitted(evidence, slice(None), noise, softmax(noise.logits(others)))


def out_of_fold(labelled: Batch, classes: int, spec: Spec) -> tuple[Tensor, Tensor]:
    """Log-probabilities of the labelled nodes, each from a model of the other folds, and their mean for the rest."""
    graph, others, seed = labelled.graph, labelled.others, spec.options.seed
    by_class, turns = _deck(labelled.labels, seed), torch.arange(len(labelled), device=graph.device)
    held_out, rest = (torch.zeros(len(part), classes, device=graph.device) for part in (labelled, others))
    with progress_bar(FOLDS, "folds") as advance:
        for fold in range(FOLDS):
            inside, outside = by_class[turns % FOLDS == fold], by_class[turns % FOLDS != fold]
            validating = turns[: len(outside)] % _VALIDATION_EVERY == 0
            train, val = (labelled[outside[part].sort().values] for part in (~validating, validating))
            method = method_for(spec, train, val, classes, seed + fold)
            fit(method)
            log_p = log_softmax(method.infer(graph, exact=spec.training.final_eval == "full").logits)
            held_out[inside] = log_p[labelled.nodes[inside]]
            rest += log_p[others] / FOLDS
            advance()
    return held_out, rest


def _trial(evidence: Tensor, learnt: slice, labels: Tensor, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Predict each half of the labels by weights fitted to the other. With many classes they could fit mere noise."""
    deck = _deck(labels, seed)[:: 1 + len(labels) // _MOST_ON_TRIAL]
    halves, probabilities = (deck[0::2], deck[1::2]), []
    for tried, taught in (halves, halves[::-1]):
        noise = fit_noise_model(evidence[:, taught], labels[taught], learnt, leeway=0)
        probabilities.append(softmax(noise.logits(evidence[:, tried])))
    return labels[torch.cat(halves)].numpy(force=True), torch.cat(probabilities).numpy(force=True)


def _deck(labels: Tensor, seed: int) -> Tensor:
    """The rows, shuffled within each class. Dealt out in turn, they give every fold the same share of each."""
    shuffled = torch.from_numpy(np.random.default_rng(seed).permutation(len(labels))).to(labels.device)
    return shuffled[labels[shuffled].argsort(stable=True)]


def _testimony(log_p: Tensor) -> Tensor:
    """A method's outputs in two forms for the noise model to weigh. One wild logit must not settle a case."""
    return torch.stack([log_p.exp(), log_p.clamp(min=-12)])


def _batch(graph: Graph, nodes: Tensor, labels: Tensor) -> Batch:
    """With ids from 0, as a method expects of its training and its validation set."""
    return Batch(graph, nodes, labels, torch.arange(len(nodes), device=graph.device))


def _check_fits(data: UserGraph, spec: Spec) -> None:
    (count, width), classes, method = data.features.shape, len(data.labels.classes), spec.training.method
    if spec.component("method").target is Sieve:
        # Its views, and at their peak about 25 numbers for each node and class.
        need = 4 * count * (5 * min(width, spec.params["sieve_params"]["rank"]) + 25 * classes)
        if need > (free := machine.available_memory()):
            raise InputError(
                f"Auditing {count:,} nodes in {classes:,} classes takes about {need / 1e9:,.1f} GB of memory, and "
                f"{free / 1e9:,.1f} GB are available. Merge rare classes, or lower sieve_params.rank in a config."
            )
        return
    if (labelled := int((data.labels.codes >= 0).sum())) < _FEWEST:
        raise InputError(f"Cross-validating {method} takes {_FEWEST} labels, and there are {labelled}. Use sieve.")
    memory.check_fits(spec, Dataset(data.features, data.edge_index, data.labels.codes, classes, None, False, ""))
