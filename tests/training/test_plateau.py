"""Early stopping waits for a model that has not begun to learn."""

import os

import numpy as np
import pytest
import torch
from torch.nn.functional import one_hot

from noisegraph import run_experiment
from noisegraph.backbones.network import Output
from noisegraph.contract import Subject
from noisegraph.methods.common.base_model import train_base_model
from noisegraph.training import stopping
from noisegraph.training.loop import fit
from noisegraph.training.method import Classifier


def slow_starter(start, **training):
    """Fit a model that predicts class 0 before epoch `start`, and the given labels from then on."""
    settings = {"stopping": "patience", "epochs": 60, "patience": 3} | training
    with Subject("standard").built({f"training.{key}": value for key, value in settings.items()}) as method:
        task, epochs = method.task, []
        labels = torch.zeros(task.train.graph.num_nodes, dtype=torch.long)
        labels[task.train.nodes], labels[task.val.nodes] = task.train.labels, task.val.labels

        def infer(graph, nodes):
            logits = one_hot(labels[nodes] * (epochs[-1] >= start), task.num_classes).float()
            return Output(logits, logits)

        method.end_epoch, method.infer, method.batches = epochs.append, infer, lambda epoch: []
        outcome = fit(method)
    return outcome.best_epoch, outcome.last_epoch


@pytest.mark.parametrize("metric", ["val_acc", "val_f1", "val_loss", "val_roc_auc"])
def test_the_warm_up_doubles_until_the_model_has_begun_to_learn(metric):
    # The warm-up is 20 epochs, and patience first runs out after 23.
    assert slow_starter(30, early_stopping_metric=metric) == (30, 2 * 23 + 3 - 1)
    assert slow_starter(55, early_stopping_metric=metric) == (55, 59)


def test_a_model_that_has_begun_to_learn_stops_as_patience_says():
    assert slow_starter(5) == (5, 22)
    assert slow_starter(21) == (21, 24)


def test_a_config_that_sets_the_warm_up_gets_just_that():
    assert slow_starter(30, warmup_epochs=20) == (0, 22)


def test_the_window_rule_does_not_wait():
    settings = {"training.stopping": "window", "training.patience": 2, "training.epochs": 12}
    with Subject("standard").built(settings | {"training.early_stopping_metric": "val_loss"}) as method:
        losses = iter(range(12))
        method.infer = lambda graph, nodes: Output(torch.zeros(len(nodes), 3), torch.zeros(len(nodes), 1))
        method.validation_loss = lambda output, val: next(losses)
        assert fit(method).last_epoch == 4


def test_a_base_model_waits_too(monkeypatch):
    def stuck_at_first(self, batch, epoch):
        return step(self, batch, epoch) if epoch >= 10 else torch.zeros(())

    step = Classifier.step
    monkeypatch.setattr(Classifier, "step", stuck_at_first)
    with Subject("standard").built({"training.epochs": 30, "training.patience": 3}) as method:
        assert train_base_model(method.task, 0)[1] > 10


def begun(predictions, labels, classes):
    return stopping.has_begun_to_learn(5.0 * one_hot(torch.tensor(predictions), classes), torch.tensor(labels))


@pytest.mark.parametrize("rate", [0, 0.3, 0.7])
@pytest.mark.parametrize("sizes", [[1] * 8, [26, 22, 12, 11, 11, 9, 5, 4], [16, 2, 2], [4, 1]])
def test_wrong_labels_and_uneven_classes_do_not_hide_the_plateau(sizes, rate):
    rng, classes = np.random.default_rng(0), len(sizes)
    clean = rng.choice(classes, 3000, p=np.divide(sizes, sum(sizes)))
    labels = np.where(rng.random(3000) < rate, rng.integers(classes, size=3000), clean)
    assert begun(clean, labels, classes)
    assert not begun(np.zeros_like(clean), labels, classes)
    assert not begun(np.where(clean < classes // 2, clean, 0), labels, classes)
    assert not begun(rng.permutation(clean), labels, classes)


def test_a_long_tail_of_rare_classes_need_not_be_learnt():
    labels = np.repeat(np.arange(30), [400, 300, 200, 100, *[5] * 26])
    assert begun(np.where(labels < 4, labels, 0), labels, 30)


@pytest.mark.parametrize("labels", [[0, 1], [0, 1, 2], [1, 1, 1]])
def test_fitting_very_few_labels_counts(labels):
    assert begun(labels, labels, max(labels) + 1)


def test_ranking_a_rare_class_counts_though_it_is_never_predicted():
    labels = (torch.arange(1000) < 30).long()

    def logits(common, rare):
        chance = torch.where(labels == 1, rare, common)
        return torch.stack([1 - chance, chance], 1).log()

    assert stopping.has_begun_to_learn(logits(0.02, 0.3), labels)
    assert not stopping.has_begun_to_learn(logits(0.03, 0.03), labels)
    assert not stopping.has_begun_to_learn(logits(1e-6, 2e-6), labels)  # A collapsed model may rank well by luck.


@pytest.mark.skipif("NOISEGRAPH_DATA" not in os.environ, reason="It needs the real graphs.")
def test_apl_leaves_its_plateau_on_amazon_photo():
    config = {
        "device": "cpu",
        "seed": 2228,
        "dataset": {"name": "amazon-photo", "root": os.environ["NOISEGRAPH_DATA"]},
        "model": {"name": "gcn"},
        "training": {"method": "apl"},
    }
    assert run_experiment(config)["test_cls"]["accuracy"] > 0.85
