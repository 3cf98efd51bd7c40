"""Classification scores, on NumPy arrays."""

from typing import NamedTuple

import numpy as np

from noisegraph.core.scores import NOISE_SUBSETS, Scores


def class_counts(predictions: np.ndarray, labels: np.ndarray, num_classes: int) -> np.ndarray:
    """A 3×C array that holds, for each class, the number of correct predictions, of labels, and of predictions."""
    return np.stack(
        [np.bincount(v, minlength=num_classes) for v in (labels[predictions == labels], labels, predictions)]
    )


def macro_scores(counts: np.ndarray) -> dict[str, np.ndarray]:
    """Accuracy and macro averages from one or more stacked `class_counts` (…×3×C). They are NaN if there are no nodes.

    The averages are over the classes that occur among the labels or the predictions.
    """
    correct, actual, predicted = np.moveaxis(counts, -2, 0)
    present = np.count_nonzero(actual + predicted, axis=-1)
    with np.errstate(invalid="ignore"):
        return {
            "accuracy": correct.sum(-1) / actual.sum(-1),
            "f1": (2 * correct / np.maximum(actual + predicted, 1)).sum(-1) / present,
            "precision": (correct / np.maximum(predicted, 1)).sum(-1) / present,
            "recall": (correct / np.maximum(actual, 1)).sum(-1) / present,
        }


def roc_auc(probabilities: np.ndarray, labels: np.ndarray) -> float | None:
    """The area under the ROC curve, or None if fewer than two classes occur among the labels.

    With two classes it is the area for class 1. With more, it is the mean one-vs-rest area of the classes that occur.
    """
    present = np.flatnonzero(np.bincount(labels))
    if len(present) < 2:
        return None
    classes = [1] if probabilities.shape[1] == 2 else present
    return float(np.mean([_mann_whitney(probabilities[:, c], labels == c) for c in classes]))


def binary_roc_auc(scores: np.ndarray, positive: np.ndarray) -> float | None:
    """The chance that a positive scores above a negative, with a tie counting half."""
    return _mann_whitney(scores, positive) if positive.any() and not positive.all() else None


def _mann_whitney(scores: np.ndarray, positive: np.ndarray) -> float:
    """The Mann–Whitney U statistic over the number of (positive, negative) pairs, which equals the ROC area."""
    positives, negatives = np.sort(scores[positive]), np.sort(scores[~positive])
    below = negatives.searchsorted(positives, "left").sum() + negatives.searchsorted(positives, "right").sum()
    return float(below / (2 * len(positives) * len(negatives)))


def average_precision(scores: np.ndarray, positive: np.ndarray) -> float | None:
    """The mean, over the positives, of the precision among all that score at least as high."""
    if not positive.any() or positive.all():
        return None
    everyone, positives = np.sort(scores), np.sort(scores[positive])
    found = len(positives) - positives.searchsorted(positives)
    return float(np.mean(found / (len(everyone) - everyone.searchsorted(positives))))


def classification_scores(predictions: np.ndarray, probabilities: np.ndarray, labels: np.ndarray) -> Scores:
    """Every score of one subset. Average precision is defined for two classes only."""
    num_classes = probabilities.shape[1]
    scores = macro_scores(class_counts(predictions, labels, num_classes))
    return {
        **{name: None if np.isnan(value) else float(value) for name, value in scores.items()},
        "roc_auc": roc_auc(probabilities, labels),
        "average_precision": average_precision(probabilities[:, 1], labels == 1) if num_classes == 2 else None,
    }


class Subset(NamedTuple):
    """Some rows of a split, and the labels to score them against."""

    rows: np.ndarray
    labels: np.ndarray


def noise_subsets(clean: np.ndarray, noisy: np.ndarray) -> dict[str, Subset]:
    """The correctly labelled nodes, and the mislabelled ones twice: with their noisy and with their clean labels."""
    right, wrong = np.flatnonzero(clean == noisy), np.flatnonzero(clean != noisy)
    subsets = (Subset(right, clean[right]), Subset(wrong, noisy[wrong]), Subset(wrong, clean[wrong]))
    return dict(zip(NOISE_SUBSETS, subsets, strict=True))
