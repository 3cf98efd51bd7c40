"""The baseline."""

from pydantic import Field
from torch import Tensor

from noisegraph.backbones.network import Output
from noisegraph.params import BaseParams
from noisegraph.training.method import Classifier
from noisegraph.training.task import Batch


class Standard(Classifier, name="standard"):
    """Cross-entropy on the labels as given, with no defence against wrong ones."""

    class Params(BaseParams):
        first_layer_l2: float = Field(
            0,
            ge=0,
            description="Adds this times ½‖W‖² of the first layer's weights to the training and validation "
            "losses, as the GCN paper does.",
        )

    params: Params

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        loss = super().loss(logits, labels)
        if not self.params.first_layer_l2:
            return loss
        first = next(weight for weight in self.net.parameters() if weight.ndim == 2).flatten()
        return loss + self.params.first_layer_l2 / 2 * first.dot(first)

    def validation_loss(self, output: Output, val: Batch) -> Tensor:
        return self.loss(output.logits, val.labels)
