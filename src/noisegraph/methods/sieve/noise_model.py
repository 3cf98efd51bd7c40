"""Weighing the witnesses against each other, while allowing for labels that are wrong."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from noisegraph.graph.dense import log_softmax, matmul, softmax

_FIT_ENTRIES = 1 << 18  # Nodes × classes. The model has few parameters, so a sample of the labels will do.
_STRIDE = 3  # Makes a unit step in the two matrices matter about as much as one in a weight, which L-BFGS likes.


class NoiseModel(NamedTuple):
    """Pr(class) = softmax(Σ_k weights_k · scores_k + scores_0 · affinity + bias), and Pr(label | class) = transition.

    The affinity lets neighbours of one class point to another, as on a heterophilous graph.
    """

    weights: Tensor
    affinity: Tensor
    bias: Tensor
    transition: Tensor

    def logits(self, scores: Tensor) -> Tensor:
        """n×C, from K × n × C scores."""
        return torch.tensordot(self.weights, scores, dims=1) + matmul(scores[0], self.affinity) + self.bias

    def posterior(self, logits: Tensor, labels: Tensor) -> Tensor:
        """n×C: the true class of nodes whose labels are known as well."""
        return softmax(log_softmax(logits) + self.transition.T.clamp(min=1e-12).log()[labels])


def fit_noise_model(scores: Tensor, labels: Tensor, learnt: slice = slice(None), leeway: float = 1e-3) -> NoiseModel:
    """Maximise the likelihood of the observed labels, under weak priors that matter when labels are few.

    Args:
        learnt: The kinds of score that come from a model fitted to the other labels. Leaving a label out moves such
            a model away from it by about 1/n, so a large negative weight would let the label vouch for itself.
        leeway: Their weights stay above −`leeway`·n.
    """
    from scipy.optimize import Bounds, minimize

    kinds, count, classes = scores.shape
    rows = np.random.default_rng(0).permutation(count)[: max(5000, _FIT_ENTRIES // classes)]
    scores, labels, eye = scores[:, rows], labels[rows], torch.eye(classes).to(scores)
    units = 1 / (scores - scores.mean(2, True)).square().mean((1, 2)).sqrt().clamp(min=0.02)

    def model_at(vector: Tensor) -> NoiseModel:
        weights, affinity, bias, transition = vector.split([kinds, classes**2, classes, classes**2])
        affinity, transition = (_STRIDE * matrix.view_as(eye) for matrix in (affinity, transition))
        return NoiseModel(weights * units, affinity, bias, transition.softmax(1))

    @torch.enable_grad()
    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        vector = torch.from_numpy(point).to(scores).requires_grad_()
        model = model_at(vector)
        likelihoods = (softmax(model.logits(scores)).T * model.transition.index_select(1, labels)).sum(0)
        pseudo_counts = ((eye + 0.1 / classes) * (model.transition + 1e-12).log()).sum()
        size = 0.05 * vector[:kinds].square().sum() + model.affinity.square().sum() + 0.5 * model.bias.square().sum()
        loss = (size / 2 - pseudo_counts - (likelihoods + 1e-12).log().sum()) / len(labels)
        return loss.item(), torch.autograd.grad(loss, vector)[0].double().numpy(force=True)

    confusions = _confusions(torch.tensordot(units[learnt], scores[learnt], dims=1), labels).log().flatten() / _STRIDE
    start = np.concatenate([np.full(kinds, 1.5 / kinds), np.zeros(classes**2 + classes), confusions.numpy(force=True)])
    floors = np.full_like(start, -np.inf)
    floors[:kinds][learnt] = -leeway * count
    options = {"maxiter": 100, "ftol": 1e-6}
    best = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=Bounds(floors, np.inf), options=options)
    return model_at(torch.from_numpy(best.x).to(scores))


def _confusions(logits: Tensor, labels: Tensor) -> Tensor:
    """Where the transition matrix starts: the labels of the nodes that stand out most in each class, plus a prior.

    From the identity, heavy pair noise ends in a worse optimum, in which the scores mimic the noise and none is found.
    """
    classes = logits.shape[1]
    leads, guesses = (logits - logits.mean(0)).max(1)
    sure = leads >= leads.median()
    counts = torch.bincount(guesses[sure] * classes + labels[sure], minlength=classes**2).view(classes, classes)
    counts = counts + torch.diag(3 + counts.sum(1) / 5) + 0.3 / classes
    return (counts / counts.sum(1, True)).to(logits)
