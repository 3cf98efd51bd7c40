"""A plainly trained model, which several methods consult or start from."""

from dataclasses import replace

from noisegraph.core.runtime import seeded
from noisegraph.training.config import TrainingConfig
from noisegraph.training.loop import fit
from noisegraph.training.method import Classifier
from noisegraph.training.task import Task

_SCHEDULE = {"early_stopping_metric": "val_loss", "stopping": "patience", "restore_best": True}


class _WithoutWarmup(TrainingConfig):
    """Patience counts from the first epoch. Unlike `warmup_epochs: 0`, it still waits for learning to begin."""

    @property
    def warmup(self) -> int:
        return 0


def train_base_model(task: Task, seed: int) -> tuple[Classifier, int]:
    """The backbone at its lowest validation loss under cross-entropy, and the epochs that led there."""
    with seeded(seed, task.device):
        base = Classifier(None, replace(task, training=_WithoutWarmup(**dict(task.training) | _SCHEDULE), seed=seed))
        best = fit(base).best_epoch
    assert best is not None  # A loss that is not finite has raised.
    return base, best + 1
