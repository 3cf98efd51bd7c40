"""An ensemble of self-trained linear classifiers, in which pseudo-labels can outweigh wrong labels.

All members are fitted together, so arrays here are members × classes × nodes, or × features.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from noisegraph.graph.dense import matmul
from noisegraph.training.task import Batch

# The committee is fitted on a sample of at most this many nodes. Its members have few weights, and need no more.
_MOST_LABELLED, _MOST_OTHERS = 2048, 4096
_SMALLEST_SHARE = 1e-3  # A member with less than this, relative to the best one's share, is dropped to save time.

# These were chosen on the development graphs.
_PRIOR_RIGHT, _PRIOR_ANY = 3, 0.3  # Counts added to the diagonal of the confusion matrix, and to all of its entries.
_PROBABILITY_FLOOR = 0.01  # Added to each predicted probability, so that a prediction never rules a class out.


class Committee(NamedTuple):
    """Linear maps from the smooth view to logits (members × C × d), and each one's share in their weighted mean."""

    members: Tensor
    shares: Tensor

    def __call__(self, rows: Tensor) -> Tensor:
        """n×C probabilities."""
        return torch.tensordot(self.shares, _probabilities(self.members, rows.T), dims=1).T


class SelfTraining(NamedTuple):
    """Ridge regression on the labels, then `rounds` of refitting with all other nodes labelled by the last fit."""

    ridge: float
    temperature: float
    unlabelled_weight: float
    rounds: int

    def __call__(self, labelled: Tensor, targets: Tensor, weights: Tensor, others: Tensor) -> Tensor:
        """One member for each row of `weights`, which gives that member's weight for each label.

        The last quarter of the members give every class the same share of the other nodes.

        Args:
            labelled, others: The view of the n labelled nodes, and of the other nodes.
            targets: C×n class distributions.
        """
        total, others_gram = len(labelled) + len(others), matmul(others.T, others)
        second_moments = (others_gram + labelled.T @ labelled) / total
        weighted = weights[:, :, None] * labelled
        gram = weighted.mT @ labelled + self.ridge * torch.eye(labelled.shape[1]).to(labelled)
        products, class_mass, feature_mass = targets @ weighted, weights @ targets.T, weighted.sum(1)

        def solve(factor: Tensor, products: Tensor, class_mass: Tensor, feature_mass: Tensor) -> Tensor:
            """Regress the centred targets, and scale so that the scores have a deviation of 1/temperature."""
            centred = products - (class_mass / class_mass.sum(1, True))[:, :, None] * feature_mass[:, None]
            members = torch.cholesky_solve(centred.mT, factor).mT
            deviation = ((members @ second_moments) * members).sum((1, 2)).div(len(targets)).clamp(min=1e-20).sqrt()
            return members / (self.temperature * deviation)[:, None, None]

        members = solve(torch.linalg.cholesky(gram), products, class_mass, feature_mass)
        share, columns = self.unlabelled_weight * len(labelled) / total, others.T.contiguous()
        factor, feature_mass = torch.linalg.cholesky(gram + share * others_gram), feature_mass + share * others.sum(0)
        for _ in range(self.rounds if len(others) else 0):
            pseudo_labels = _probabilities(members, columns)
            balanced = pseudo_labels[len(pseudo_labels) - len(pseudo_labels) // 4 :]
            balanced /= balanced.mean(2, True).clamp(min=1e-12)
            balanced /= balanced.sum(1, True)
            pseudo_products = matmul(pseudo_labels.flatten(0, 1), others).view_as(products)
            members = solve(
                factor, products + share * pseudo_products, class_mass + share * pseudo_labels.sum(2), feature_mass
            )
        return members


def fit_committee(
    smooth: Tensor,
    train: Batch,
    num_classes: int,
    fit: SelfTraining,
    restarts: int,
    val_rows: Tensor,
    weigh: Callable[[Tensor], Tensor],
    rng: np.random.Generator,
) -> Committee:
    """Fit one set of members on the labels as given, and a second on the labels as the first set corrects them.

    Args:
        weigh: Turns the members' probabilities for `val_rows` into their shares.
    """
    unlabelled = train.others
    others = smooth[unlabelled[rng.permutation(len(unlabelled))[:_MOST_OTHERS]]]
    train = train[torch.from_numpy(rng.permutation(len(train))[:_MOST_LABELLED])]
    labelled, given = smooth[train.nodes], one_hot(train.labels, num_classes).to(smooth).T

    def fit_members(targets: Tensor, size: int) -> Tensor:
        weights = torch.from_numpy(rng.exponential(size=(1 + size, len(train)))).to(smooth)
        weights[0] = 1
        return fit(labelled, targets, weights / weights.mean(1, True), others)

    def committee_of(members: Tensor) -> Committee:
        shares = weigh(_probabilities(members, val_rows.T).mT)
        kept = shares > _SMALLEST_SHARE * shares.max()
        return Committee(members[kept], shares[kept] / shares[kept].sum())

    first = fit_members(given, restarts)
    corrected = _corrected(committee_of(first)(labelled).T, given)
    return committee_of(torch.cat([first, fit_members(corrected, restarts // 2)]))


def _corrected(predicted: Tensor, given: Tensor) -> Tensor:
    """C×n: each node's class given its prediction and its label, with the confusions between the two as noise."""
    eye = torch.eye(len(given)).to(given)
    confusions = eye[:, predicted.argmax(0)] @ given.T + _PRIOR_RIGHT * eye + _PRIOR_ANY
    joint = (predicted + _PROBABILITY_FLOOR) * ((confusions / confusions.sum(1, True)) @ given)
    return joint / joint.sum(0)


def _probabilities(members: Tensor, columns: Tensor) -> Tensor:
    return matmul(members.flatten(0, 1), columns).unflatten(0, members.shape[:2]).softmax(1)
