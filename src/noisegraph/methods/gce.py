"""Generalised cross-entropy."""

from typing import Annotated

from pydantic import Field
from torch import Tensor

from noisegraph.graph.dense import label_losses
from noisegraph.params import BaseParams, Range
from noisegraph.training.method import Classifier


class GCE(Classifier, name="gce"):
    """Generalised cross-entropy, which down-weights the labels that the model finds unlikely.

    The loss is the mean of (1 − p_y^q) / q. It tends to cross-entropy as `q` tends to 0, and at `q` = 1 it is half
    the mean absolute error.

    Paper: Zhang and Sabuncu, *Generalized Cross Entropy Loss for Training Deep Neural Networks with Noisy Labels*,
    NeurIPS 2018, arXiv:1805.07836. This is its plain loss, not the truncated one.

    Cost: that of `standard`.
    """

    class Params(BaseParams):
        q: Annotated[float, Range(0.1, 1)] = Field(0.7, gt=0, le=1, description="Higher is more robust, but slower.")

    params: Params

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return -(-self.params.q * label_losses(logits, labels)).expm1().mean() / self.params.q
