"""The one training loop."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from noisegraph.backbones.network import Output
from noisegraph.core.errors import DivergedError
from noisegraph.core.notices import add_notice
from noisegraph.core.scores import headline_metric
from noisegraph.graph.dense import softmax
from noisegraph.metrics.classification import class_counts, macro_scores, roc_auc
from noisegraph.training.config import Selection
from noisegraph.training.method import Method
from noisegraph.training.stopping import StoppingRule, has_begun_to_learn, stopping_rule
from noisegraph.training.task import Task


@dataclass(frozen=True)
class Epoch:
    """One epoch, as an observer sees it. `train` and `val` are eval-mode outputs of the updated model."""

    index: int
    train_loss: float
    val_loss: float
    train: Output
    val: Output
    stats: dict[str, float]


@dataclass(frozen=True)
class Fit:
    """How training went. Epochs count from 0, and `best_epoch` is None if no validation score was defined."""

    best_epoch: int | None
    last_epoch: int


def fit(method: Method, on_epoch: Callable[[Epoch], None] | None = None, stop: StoppingRule | None = None) -> Fit:
    """Train a method on its task, and leave it in eval mode and in its best state.

    If patience runs out on a model that had not begun to learn, the default warm-up grows to twice the epochs so far.

    Args:
        on_epoch: Watches each epoch. It returns nothing, so it may know labels that training must not.
        stop: Replaces the configured stopping rule.

    Raises:
        DivergedError: A loss is not finite.
    """
    task, training = method.task, method.task.training
    may_extend = stop is None and training.stopping == "patience" and training.warmup_epochs is None
    stop, metric = stop or stopping_rule(training), selection_metric(task)
    labelled = torch.cat([task.train.nodes, task.val.nodes])
    best_score, best_epoch, best_state = -math.inf, None, None
    epochs, warmup = (1, 0) if method.traits["single_epoch"] else (training.epochs, training.warmup)
    extended_warmup, given_labels = 0, task.train.labels.clone()  # A method may correct its labels in place.

    method.prepare()
    for index in range(epochs):
        train_loss = _finite(train_epoch(method, index), "training", index)
        with torch.no_grad():
            method.eval()
            method.end_epoch(index)
            train, val = _predict_labelled(method, labelled)
            val_loss = _finite(float(method.validation_loss(val, task.val)), "validation", index)
            score = -val_loss if metric == "val_loss" else _score(metric, val, task)
            method.validated(train, val)
            stats = {name: float(value) for name, value in method.stats.items()}
            method.stats.clear()
            if on_epoch:
                on_epoch(Epoch(index, train_loss, val_loss, train, val, stats))

        in_warmup = index < warmup
        improved = score > best_score and (training.select_in_warmup or not in_warmup)
        if improved:
            best_score, best_epoch = score, index
            best_state = snapshot(method) if training.restore_best else None
        warming_up = in_warmup or index < extended_warmup or method.warming_up(index)
        if improved or warming_up or index == 0:
            logits_before_wait = train.logits
        if stop(score, improved, warming_up):
            if not may_extend or has_begun_to_learn(logits_before_wait, given_labels):
                break
            extended_warmup = 2 * (index + 1)

    if best_epoch is None:
        add_notice("%s was undefined in every epoch, so the last epoch's model is scored.", metric)
    if best_state is not None:
        method.load_state_dict(best_state)
    return Fit(best_epoch, index)


def train_epoch(method: Method, epoch: int) -> float:
    """Take one epoch's steps, and return their mean loss (0 if a sampler found no labelled node)."""
    method.train()
    with torch.enable_grad():
        losses = [torch.as_tensor(method.step(batch, epoch)).item() for batch in method.batches(epoch)]
    return sum(losses) / max(1, len(losses))


def selection_metric(task: Task) -> Selection:
    default: Selection = "val_roc_auc" if headline_metric(task.num_classes) == "roc_auc" else "val_acc"
    return task.training.early_stopping_metric or default


def snapshot(method: Method) -> dict[str, Any]:
    """A copy of the method's state that later steps leave alone."""
    return _copied(method.state_dict())


def _copied(state: Any) -> Any:
    if isinstance(state, dict):
        return {key: _copied(value) for key, value in state.items()}
    if isinstance(state, list | tuple):
        return [_copied(value) for value in state]
    return state.detach().clone() if isinstance(state, Tensor) else state


def _predict_labelled(method: Method, labelled: Tensor) -> tuple[Output, Output]:
    train, val = method.task.train, method.task.val
    if train.graph is not val.graph:
        return method.infer(train.graph, train.nodes), method.infer(val.graph, val.nodes)
    both = method.infer(train.graph, labelled)
    return both[: len(train)], both[len(train) :]


def _score(metric: Selection, val: Output, task: Task) -> float:
    labels = task.val.labels.numpy(force=True)
    if metric == "val_roc_auc":
        area = roc_auc(softmax(val.logits.double()).numpy(force=True), labels)
        return math.nan if area is None else area
    if metric == "val_acc":
        return float((val.predictions == labels).mean())
    return float(macro_scores(class_counts(val.predictions, labels, task.num_classes))["f1"])


def _finite(loss: float, name: str, epoch: int) -> float:
    if not math.isfinite(loss):
        raise DivergedError(f"The {name} loss became {loss} in epoch {epoch}. A lower training.lr may help.")
    return loss
