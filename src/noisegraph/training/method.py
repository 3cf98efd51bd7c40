"""The interface of a training method."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from noisegraph.backbones.network import Network, Output
from noisegraph.graph import Graph
from noisegraph.graph.dense import cross_entropy, label_losses
from noisegraph.training.optim import descend
from noisegraph.training.task import Batch, Task


class Method(Network):
    """A way to train. It writes `step` and `forward`; the loop does everything else.

    The loop owns train and eval mode, validation, the choice of epoch and timing. Whatever `forward` needs
    must be in `state_dict()`, as that is what it restores and saves. `__init__` builds the parts, and slow
    work before the first epoch belongs in `prepare`.

    Traits, given as class keywords:
        minibatch: `step` accepts mini-batches. Otherwise it always gets the whole graph.
        batched_evaluation: `forward` is right on a sampled neighbourhood.
        single_epoch: It is fitted at once, so the loop runs one epoch whatever the schedule.
        makes_edge_weights: It hands weighted graphs to the backbone.
        quadratic: What its time grows with the square of, such as "nodes"; None if nothing.
        inert_params: Parameters without effect, which it accepts so that GLNBench's configs load.

    Attributes:
        stats: Numbers to log for the current epoch. The loop empties it after each.
        notes: Facts to log once for the run, such as the epoch at which a phase ended.
    """

    kind = "method"
    traits: ClassVar[dict[str, Any]] = {
        "minibatch": False,
        "batched_evaluation": True,
        "single_epoch": False,
        "makes_edge_weights": False,
        "quadratic": None,
        "inert_params": (),
    }

    def __init__(self, params: Any, task: Task) -> None:
        super().__init__()
        self.params, self.task = params, task
        self.stats: dict[str, float | Tensor] = {}
        self.notes: dict[str, Any] = {}

    def prepare(self) -> None:
        """Work before the first epoch. It is timed as training, and skipped when a checkpoint is scored."""

    def batches(self, epoch: int) -> Iterable[Batch]:
        """Begin an epoch, and give the batches to take a step on."""
        return self.task.batches(self.task.train) if self.traits["minibatch"] else [self.task.train]

    def step(self, batch: Batch, epoch: int) -> Tensor:
        """Update the model on one batch, and return the loss."""
        raise NotImplementedError

    def end_epoch(self, epoch: int) -> None:
        """Work after an epoch's steps and before its validation, in eval mode and without gradient."""

    def validated(self, train: Output, val: Output) -> None:
        """Receives the outputs of each validation pass, to save the method a pass of its own."""

    def validation_loss(self, output: Output, val: Batch) -> Tensor:
        return cross_entropy(output.logits, val.labels)

    def warming_up(self, epoch: int) -> bool:
        """Whether it is too early to stop, whatever the validation score did."""
        return False

    def suspicion(self) -> Tensor:
        """For each training label, the chance that it is wrong."""
        train = self.task.train
        return doubt(self.infer(train.graph, train.nodes).logits, train.labels)

    def shared_state(self) -> Sequence[Tensor]:
        """Large tensors of its state that are the same in every run on a graph, which a sweep then stores once."""
        return []

    def infer(self, graph: Graph, nodes: Tensor | None = None, exact: bool = False) -> Output:
        """Eval-mode outputs without gradient, in mini-batches where the config and the method allow."""
        with evaluating(self):
            return self.task.infer(self, graph, nodes, exact or not self.traits["batched_evaluation"])


class Classifier(Method, minibatch=True):
    """One backbone and one optimiser. To try another loss, override `loss` and nothing else."""

    def __init__(self, params: Any, task: Task) -> None:
        super().__init__(params, task)
        self.net = task.backbone()
        self.optimizer = task.optimizer(self.net.parameters())

    def forward(self, graph: Graph, nodes: Tensor | None = None) -> Output:
        return self.net(graph, nodes)

    def step(self, batch: Batch, epoch: int) -> Tensor:
        return descend(self.loss(self(batch.graph, batch.nodes).logits, batch.labels), self.optimizer)

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(logits, labels)


def doubt(logits: Tensor, labels: Tensor) -> Tensor:
    """1 − p(label), the suspicion of a method that has no better one."""
    return -(-label_losses(logits, labels)).expm1()


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Eval mode without gradient, for the length of a `with` block."""
    was_training = module.training
    if was_training:
        module.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        if was_training:
            module.train()
