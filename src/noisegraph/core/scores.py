"""The names of the scores that a run measures."""

NOISE_SUBSETS = ("only_clean", "only_mislabelled_factual", "only_mislabelled_corrected")
SUBSETS = (
    "test",
    "train",
    "val",
    *(f"{split}_{part}" for split in ("train", "val") for part in NOISE_SUBSETS),
)
CLASSIFICATION = ("accuracy", "f1", "precision", "recall", "roc_auc", "average_precision")
DETECTION = ("average_precision", "roc_auc")
METRICS = {
    **{key: ("test_cls", key) for key in CLASSIFICATION},
    **{f"detection_{key}": ("detection", key) for key in DETECTION},
}
"""What a report can rank by, and where each is in a run's result."""
OVERSMOOTHING = ("NumRank", "Erank", "EDir", "EDir_traditional", "EProj", "MAD")
COMPUTE = (
    "flops_inference",
    "flops_training_total",
    "time_training_total",
    "time_inference",
    "time_evaluation",
)

Scores = dict[str, float | None]
"""Metrics by name. An undefined one is None, never 0 or NaN."""


def headline_metric(num_classes: int) -> str:
    """Accuracy, but ROC-AUC on two-class data, where always naming the larger class looks accurate."""
    return "roc_auc" if num_classes == 2 else "accuracy"
