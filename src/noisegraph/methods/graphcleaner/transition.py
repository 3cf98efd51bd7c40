"""Estimating how labels were corrupted, by confident learning (Northcutt et al., JAIR 2021, arXiv:1911.00068).

Both functions take n×C out-of-sample probabilities and the n observed labels.
"""

import numpy as np

_SLACK = 1e-6  # A probability that equals its threshold must pass it despite rounding.


def confident_joint(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """C×C whole numbers: J[a, b] estimates how many examples have the label a and the true class b.

    A class is confident for an example whose probability of it reaches the mean over the examples with that
    label. Examples without a confident class are skipped, and row a is then scaled to the count of label a.
    """
    num_classes = probabilities.shape[1]
    counts = np.bincount(labels, minlength=num_classes)
    totals = np.bincount(labels, probabilities[np.arange(len(labels)), labels], num_classes)
    thresholds = np.divide(totals, counts, out=np.full(num_classes, np.inf), where=counts > 0)
    confident = probabilities >= np.maximum(thresholds, 2 * _SLACK) - _SLACK
    choices = confident.sum(axis=1)
    guesses = np.where(choices == 1, confident.argmax(axis=1), probabilities.argmax(axis=1))
    pairs = (labels.astype(np.int64) * num_classes + guesses)[choices > 0]
    joint = np.bincount(pairs, minlength=num_classes**2).reshape(num_classes, num_classes)
    np.fill_diagonal(joint, np.maximum(joint.diagonal(), 1))
    return _apportion(joint, counts)


def estimate_transition(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """C×C: T[b, a] estimates Pr(label a | true class b). The row of a class that seems absent is zero."""
    by_class = confident_joint(probabilities, labels).T
    return by_class / np.maximum(by_class.sum(axis=1, keepdims=True), 1)


def _apportion(weights: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Scale each row to its total and round it, by largest remainders, so that it keeps that sum."""
    shares, remainders = np.divmod(weights * totals[:, None], weights.sum(axis=1, keepdims=True))
    ranks = np.argsort(-remainders, axis=1, kind="stable").argsort(axis=1)
    return shares + (ranks < (totals - shares.sum(axis=1))[:, None])
