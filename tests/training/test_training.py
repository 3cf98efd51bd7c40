import math

import pytest
import torch

from noisegraph.contract import Subject
from noisegraph.core.errors import DivergedError
from noisegraph.training.loop import fit
from noisegraph.training.stopping import Window


def scripted(losses, **training):
    """Fit with the given validation losses. Returns the outcome and the epoch whose state is left."""
    settings = {"early_stopping_metric": "val_loss", "stopping": "patience", "epochs": len(losses)} | training
    with Subject("standard").built({f"training.{key}": value for key, value in settings.items()}) as method:
        method.register_buffer("epoch", torch.tensor(-1))
        method.end_epoch = method.epoch.fill_
        method.validation_loss = lambda output, val: torch.tensor(float(losses[method.epoch]))
        outcome = fit(method)
    return outcome.best_epoch, outcome.last_epoch, int(method.epoch)


def test_only_a_strict_gain_resets_the_patience():
    assert scripted([5, 3, 3, 3, 1, 1], patience=2, warmup_epochs=0) == (1, 3, 1)


def test_the_warm_up_delays_stopping_but_its_epochs_can_be_best():
    assert scripted([1, 5, 4, 3, 4, 4, 4, 4, 4], patience=2) == (0, 4, 0)


def test_glnbench_never_selects_in_the_warm_up():
    assert scripted([1, 5, 4, 3, 4, 4, 4, 4, 4], patience=2, select_in_warmup=False) == (3, 5, 3)


def test_the_last_state_can_be_kept():
    assert scripted([1, 2, 3, 4], stopping="never", patience=1, restore_best=False) == (0, 3, 3)


def test_the_window_rule_starts_one_epoch_after_the_window_is_full():
    rule = Window(2)
    assert [rule(score, False, False) for score in (3, 2, 1, 1.5, 1.2)] == [False, False, False, False, True]


def test_a_loss_that_is_not_finite_fails_the_run():
    with pytest.raises(DivergedError, match="validation loss became nan in epoch 1"):
        scripted([1, math.nan, 1])


@pytest.mark.parametrize("metric", ["val_acc", "val_f1", "val_loss"])
def test_the_best_epoch_is_the_first_best_of_the_log(metric):
    log = Subject("standard").run({"training.early_stopping_metric": metric, "training.epochs": 25}).log
    values = [epoch[metric] for epoch in log["epoch_log"]]
    assert log["best_epoch"] == values.index(min(values) if metric == "val_loss" else max(values))
