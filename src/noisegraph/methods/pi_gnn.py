"""PI-GNN: the logits must also tell which pairs of nodes are linked."""

import math
from typing import Annotated, Any, NamedTuple

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from noisegraph.backbones import Backbone
from noisegraph.core.notices import add_notice
from noisegraph.core.rules import Fact, warn
from noisegraph.graph.dense import log2, tile_matmul
from noisegraph.graph.edges import Edges
from noisegraph.methods.common.blockwise import pair_sum
from noisegraph.params import Among, BaseParams, Range
from noisegraph.training.method import Classifier
from noisegraph.training.optim import Adam, descend
from noisegraph.training.task import Batch, Task

_AUTOMATIC = 10000  # The authors' way to ask for the automatic scale.
_PLAIN: dict[str, Any] = {
    **dict.fromkeys(("normalization", "mod_norm", "jk"), "none"),
    **dict.fromkeys(("use_residual", "lin_res", "pre_linear", "pre_ln"), False),
}


class Estimator(NamedTuple):
    """The auxiliary network. Held in a tuple, it stays in training mode and out of checkpoints."""

    net: Backbone
    optimizer: Adam


class PIGNN(Classifier, name="pi_gnn", minibatch=False, quadratic="nodes"):
    """Cross-entropy plus a loss that makes the logits predict which pairs of nodes are linked.

    Each ordered pair has the score s_ij = z_i·z_j of its logits. The positive pairs P are the E linked ones and
    every (i, i). With ω = (N² − E)/E, the pair loss is
    (ν/N²)·[Σ_P m_ij·ω·softplus(−s_ij) + Σ_rest m_ij·softplus(s_ij)]. At first m = 1. An auxiliary network learns
    the same loss without any label, and after `start_epoch`, m_ij is the chance that it gives to the pair's true
    state. That network is the backbone without norms, residuals, jumping knowledge or input map. Each epoch logs
    `auxiliary_loss`, and the note `weighted` says whether the scored epoch used m.

    Paper: Du et al., *Noise-robust Graph Learning by Estimating and Leveraging Pairwise Interactions*, TMLR 2023,
    arXiv:2106.07451.

    Differences from the paper:

    - The epoch is chosen on noisy validation labels. The authors use clean ones, which a user does not have.
    - The weights come from the auxiliary network after its step, as in GLNBench. The authors' code reads it
      before the step.

    Differences from GLNBench:

    - Patience does not run out until `start_epoch` has passed. Otherwise most runs stop before the weights apply.
    - A pair is linked or not. GLNBench's targets are ½ for a one-way edge and 2 or more for a repeated one, which
      leaves the loss without a lower bound.
    - The auxiliary network follows `model.inner_gnn`, and is skipped under `vanilla` or `miself`, which never read it.
    - The training loss is the main network's alone, so that it describes the model that is scored.
    - A graph without edges trains on cross-entropy with a warning, where GLNBench divides by zero.

    Cost: the pair loss takes O(N²·C) time an epoch for C classes. It is summed exactly, tile by tile, so memory
    grows as N·C + E.
    """

    class Params(BaseParams):
        start_epoch: Annotated[int, Range(1, 100, log=True)] = Field(
            1, ge=0, description="Pairs are weighted in the epochs after this one."
        )
        miself: Annotated[bool, Among((False, True))] = Field(
            False, description="Take the weights from the main network, not from an auxiliary one."
        )
        norm: float | None = Field(
            None, ge=0, description="The scale ν of the pair loss. Null and 10000 both mean N²/(2(N² − E)), about ½."
        )
        vanilla: bool = Field(False, description="Drop the pair loss, which gives `standard`.")

    params: Params
    rules = (
        warn(
            "pi_gnn weights its pairs after epoch {pi_gnn_params.start_epoch}, which {training.epochs} epochs never "
            "reach. Lower pi_gnn_params.start_epoch or raise training.epochs.",
            ("training.epochs", "<=", Fact("pi_gnn_params.start_epoch", plus=1)),
            ("pi_gnn_params.vanilla", "==", False),
        ),
    )

    def __init__(self, params: Params, task: Task) -> None:
        super().__init__(params, task)
        self.uses_pairs = not params.vanilla and len(task.train.graph.edges.undirected) > 0
        self.estimator: Estimator | None = None
        self.notes["weighted"] = False

    def prepare(self) -> None:
        if self.uses_pairs and not self.params.miself:
            net = self.task.backbone(**_PLAIN)
            self.estimator = Estimator(net, self.task.optimizer(net.parameters()))
        if not self.uses_pairs and not self.params.vanilla:
            add_notice("The training graph has no edges, so pi_gnn trains without its pair loss.")

    def step(self, batch: Batch, epoch: int) -> Tensor:
        if not self.uses_pairs:
            return super().step(batch, epoch)
        graph = batch.graph
        scale = None if self.params.norm == _AUTOMATIC else self.params.norm
        if self.estimator:
            auxiliary = pair_loss(self.estimator.net(graph).logits, graph.edges, scale)
            self.stats["auxiliary_loss"] = descend(auxiliary, self.estimator.optimizer)

        logits, guide = self(graph).logits, None
        if epoch > self.params.start_epoch:
            with torch.no_grad():
                guide = self.estimator.net(graph).logits if self.estimator else logits.detach()
        self.notes["weighted"] = guide is not None
        loss = self.loss(logits[batch.nodes], batch.labels) + pair_loss(logits, graph.edges, scale, guide)
        return descend(loss, self.optimizer)

    def warming_up(self, epoch: int) -> bool:
        return not self.params.vanilla and epoch <= self.params.start_epoch

    def get_extra_state(self) -> Tensor:
        """The note is part of the state, so that it ends up describing the epoch that is restored."""
        return torch.tensor(self.notes["weighted"])

    def set_extra_state(self, state: Tensor) -> None:
        self.notes["weighted"] = bool(state)


def pair_loss(x: Tensor, edges: Edges, scale: float | None = None, guide: Tensor | None = None) -> Tensor:
    """The pair loss of the N×C outputs x, weighted by the constant outputs `guide` if given.

    It counts every pair as unlinked, which needs no adjacency, and then corrects the positive ones.
    """
    pairs, links = len(x) ** 2, len(edges.undirected)
    positives, _ = edges.undirected.with_loops().incoming
    balance = (pairs - links) / links

    s = positives.dots(x, x)
    as_linked, as_unlinked = balance * F.softplus(-s), F.softplus(s)
    if guide is not None:
        g = positives.dots(guide, guide)
        as_linked, as_unlinked = g.sigmoid() * as_linked, (-g).sigmoid() * as_unlinked
    all_as_unlinked = _softplus_sum(x) if guide is None else _weighted_softplus_sum(x, guide)
    total = all_as_unlinked + (as_linked - as_unlinked).sum()
    return total * (0.5 / (pairs - links) if scale is None else scale / pairs)


def _softplus_sum(x: Tensor) -> Tensor:
    """Σ softplus(s_ij) over all pairs, as ‖Σ x_i‖² − Σ log σ(s_ij). The derivative is the same σ(s_ij)."""
    points = x.detach().contiguous()

    def term(rows: slice, columns: slice) -> tuple[float, Tensor]:
        linked = _scores(points, points, rows, columns).sigmoid_()
        products = linked.view(math.gcd(linked.numel(), 8), -1).prod(0)  # So one logarithm serves eight pairs.
        if _underflows(products):
            return -F.logsigmoid(_scores(points, points, rows, columns)).sum().item(), linked
        return -math.log(2) * log2(products).sum().item(), linked

    return pair_sum(x, term) + points.sum(0).square().sum()


def _weighted_softplus_sum(x: Tensor, guide: Tensor) -> Tensor:
    """Σ σ(−g_ij)·softplus(s_ij) over all pairs, as softplus(s) = −log σ(−s), whose derivative is 1 − σ(−s)."""
    points, guide = x.detach().contiguous(), guide.contiguous()
    minus_points, minus_guide = -points, -guide

    def term(rows: slice, columns: slice) -> tuple[float, Tensor]:
        unlinked = _scores(minus_points, points, rows, columns).sigmoid_()
        if _underflows(unlinked):
            logs, unit = F.logsigmoid(_scores(minus_points, points, rows, columns)), 1.0
        else:
            logs, unit = log2(unlinked), math.log(2)
        weights = _scores(minus_guide, guide, rows, columns).sigmoid_()
        return -unit * logs.mul_(weights).sum().item(), weights.addcmul_(weights, unlinked, value=-1)

    return pair_sum(x, term)


def _scores(left: Tensor, right: Tensor, rows: slice, columns: slice) -> Tensor:
    return tile_matmul(left[rows], right[columns].T)


def _underflows(chances: Tensor) -> bool:
    return chances.amin().item() < torch.finfo(chances.dtype).tiny
