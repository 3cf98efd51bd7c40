"""The noise adaptation layer."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from noisegraph.methods.common.base_model import train_base_model
from noisegraph.methods.forward import forward_loss
from noisegraph.params import BaseParams, Range
from noisegraph.training.method import Classifier
from noisegraph.training.optim import descend
from noisegraph.training.task import Batch, Task


class SModel(Classifier, name="s_model", revision=2):
    """Learns the noise together with the classifier, as one more softmax layer that is dropped at test time.

    The loss is the mean of −log Σ_c p_c·T[c, y], where row c of T is the softmax of learnt biases. A plain model is
    trained first. The network starts from its weights, and T from its confusion matrix on the training labels.

    Paper: Goldberger and Ben-Reuven, *Training Deep Neural-Networks Using a Noise Adaptation Layer*, ICLR 2017. This
    is its simple model, in which the noise does not depend on the features.

    Cost: that of `standard`, after one more training run.
    """

    class Params(BaseParams):
        smoothing: Annotated[float, Range(0.01, 5, log=True)] = Field(
            0.1, gt=0, description="Added to each count of the confusion matrix that T starts from."
        )

    params: Params

    def __init__(self, params: Params, task: Task) -> None:
        super().__init__(params, task)
        shape = (task.num_classes, task.num_classes)
        # The logits of T. They get no weight decay, which would pull T towards the uniform matrix.
        self.channel = nn.Parameter(torch.zeros(shape, dtype=task.train.graph.dtype, device=task.device))
        self.channel_optimizer = task.optimizer([self.channel], weight_decay=0)

    def prepare(self) -> None:
        train = self.task.train
        base, _ = train_base_model(self.task, self.task.seed)
        self.net.load_state_dict(base.net.state_dict())
        pairs = base.infer(train.graph, train.nodes).logits.argmax(1) * len(self.channel) + train.labels
        confusions = pairs.bincount(minlength=self.channel.numel()).view(self.channel.shape)
        self.channel.detach().copy_((confusions + self.params.smoothing).log())

    def step(self, batch: Batch, epoch: int) -> Tensor:
        loss = self.loss(self(batch.graph, batch.nodes).logits, batch.labels)
        return descend(loss, self.optimizer, self.channel_optimizer)

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return forward_loss(logits, self.channel.log_softmax(1), labels)
