"""Backward loss correction."""

import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from noisegraph.graph.dense import log_softmax
from noisegraph.methods.common.loss_correction import Corrected, CorrectionParams
from noisegraph.params import Range

_MIN_LOG_P = math.log(1e-7)


class Backward(Corrected, name="backward", revision=2):
    """Undoes the noise in the loss itself, so that its expectation is the loss on the clean label.

    With T[c, k] = Pr(label k | class c), the loss is the mean of −Σ_c T⁻¹[y, c]·log p_c, which is cross-entropy when T
    is the identity. T is given, or estimated from anchors as for `forward`. T⁻¹ has negative entries, so where it has
    them log p_c is cut off at log 1e-7 to keep the loss bounded. An estimated T can be nearly singular, which
    `identity_mix` softens.

    Paper: Patrini et al., *Making Deep Neural Networks Robust to Label Noise: a Loss Correction Approach*, CVPR 2017,
    arXiv:1609.03683.

    Cost: that of `standard`, after one more training run if T is estimated.
    """

    class Params(CorrectionParams):
        identity_mix: Annotated[float, Range(0, 0.9)] = Field(
            0, ge=0, le=1, description="The share of the identity mixed into T before it is inverted."
        )

    params: Params

    def prepare(self) -> None:
        super().prepare()
        mixed = self.transition.lerp(torch.eye(len(self.transition)).to(self.transition), self.params.identity_mix)
        self.inverse = torch.linalg.pinv(mixed, rtol=1e-3)

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        weights, log_p = self.inverse[labels], log_softmax(logits)
        return -(weights * torch.where(weights < 0, log_p.clamp(min=_MIN_LOG_P), log_p)).sum(1).mean()
