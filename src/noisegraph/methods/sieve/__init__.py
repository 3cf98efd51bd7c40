"""Our own method. `views` describes the nodes, and `committee`, `witnesses` and `noise_model` classify them."""

import math
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from noisegraph.backbones.network import Output
from noisegraph.graph import Graph, flops
from noisegraph.graph.dense import cross_entropy, softmax
from noisegraph.methods.sieve.committee import Committee, SelfTraining, convene
from noisegraph.methods.sieve.noise_model import NoiseModel, fit_noise_model
from noisegraph.methods.sieve.views import Encoder, Lens, Smoothing, Views, fit_lens
from noisegraph.methods.sieve.witnesses import BLOCK, LEARNT, Witnesses, fit_witnesses, hearsay, testimony
from noisegraph.metrics.classification import roc_auc
from noisegraph.params import BaseParams, Range
from noisegraph.training.method import Method
from noisegraph.training.task import Batch, Task

# Shares, in thirds, of the committee, the noise model and the networks.
_BLENDS = torch.tensor([(a, b, 3 - a - b) for a in range(4) for b in range(4 - a)]) / 3
_SHARPNESS = 0.13  # A lead of this over √(validation nodes), a quarter of a standard error, earns e times the trust.


class Fitted(NamedTuple):
    """The trained model.

    Attributes:
        blend: The shares of the committee, the noise model and the networks in a prediction.
        held_out: The noise model's logits for the training nodes, each made without its own label.
    """

    lens: Lens
    witnesses: Witnesses
    noise: NoiseModel
    committee: Committee
    blend: Tensor
    held_out: Tensor


class Sieve(Method, name="sieve", revision=2, batched_evaluation=False, single_epoch=True):
    """Learns the representation without labels, and lets them act only through models too small to memorise.

    Features are encoded (TF-IDF and an SVD for words) and smoothed by personalised PageRank. Three predictors
    work on these views. A *committee* of self-trained ridge regressions, each trusting the labels in its own
    random measure, lets the unlabelled nodes outvote wrong labels, and wins when labels are few. Five small
    *networks* win when classes are not linear in the views. A *noise model* weighs out-of-sample scores from
    features and neighbours while it estimates the label transition matrix; it wins when labels are many, and
    gives each label's chance of being wrong. The noisy validation labels choose the shares of members and
    predictors, and nothing else. It is told neither the noise rate nor its type.

    It uses no backbone, and is fitted in one epoch, so the `model` block, the optimiser's settings and the
    batch size have no effect. Its embeddings are the smoothed view.

    Paper: none; it is noisegraph's own.

    Cost: time and memory are linear in the nodes and edges, with about 3·`rank` floats a node. The views are
    computed once for all the runs on a graph.
    """

    class Params(BaseParams):
        rank: int = Field(256, ge=1, description="Width of the encoded features.")
        width: Annotated[int, Range(16, 128, log=True)] = Field(64, ge=1, description="Width of the smoothed view.")
        restart: Annotated[float, Range(0.05, 0.5, log=True)] = Field(
            0.15, gt=0, le=1, description="Restart probability of personalised PageRank."
        )
        steps: int = Field(10, ge=0, description="Steps of personalised PageRank.")
        ridge: Annotated[float, Range(2, 50, log=True)] = Field(12, gt=0, description="L2 penalty in self-training.")
        temperature: Annotated[float, Range(0.3, 1)] = Field(
            0.6, gt=0, description="Lower values make the pseudo-labels sharper."
        )
        unlabelled_weight: Annotated[float, Range(1, 10, log=True)] = Field(
            3, ge=0, description="Weight of all other nodes, relative to the labelled."
        )
        rounds: int = Field(8, ge=0, description="Rounds of self-training.")
        restarts: int = Field(48, ge=0, description="Further members of the committee, with randomly weighted labels.")
        updates: int = Field(600, ge=0, description="The most updates of the small networks.")

    params: Params
    fitted: Fitted
    evidence: Tensor  # What the noise model weighed for each training node. A checkpoint does not hold it.

    def __init__(self, params: Params, task: Task) -> None:
        super().__init__(params, task)
        self.smoothing = Smoothing(params.restart, params.steps)

    @torch.no_grad()
    def prepare(self) -> None:
        train, val = self.task.train, self.task.val
        lens = fit_lens(train.graph, self.smoothing, self.params.rank, self.params.width)
        views, val_views = (lens.view(batch.graph, self.smoothing) for batch in (train, val))
        self.operations = flops.count(lambda: self._fit(lens, views, val_views))

    def step(self, batch: Batch, epoch: int) -> Tensor:
        flops.add(self.operations)  # All the training was done in `prepare`.
        return cross_entropy(self.fitted.held_out, batch.labels)

    def forward(self, graph: Graph, nodes: Tensor | None = None) -> Output:
        nodes = torch.arange(graph.num_nodes, device=graph.device) if nodes is None else nodes
        blended = [torch.tensordot(self.fitted.blend, self._opinions(graph, block), 1) for block in nodes.split(BLOCK)]
        smooth = self.fitted.lens.view(graph, self.smoothing).smooth
        return Output(torch.cat(blended).clamp(min=1e-12).log(), lambda: smooth[nodes])

    def posterior(self) -> Tensor:
        """n×C: the true class of each training node, given its label and what was predicted without it."""
        return self.fitted.noise.posterior(self.fitted.held_out, self.task.train.labels)

    def suspicion(self) -> Tensor:
        others = self.posterior().scatter(1, self.task.train.labels[:, None], 0)
        return others.sum(1).clamp(max=1)  # Unlike 1 − p, this still ranks the labels that look safest.

    def shared_state(self) -> list[Tensor]:
        encoder, *projection = self.fitted.lens
        return [*encoder, *projection]

    def get_extra_state(self) -> list[Any]:
        (encoder, *lens), *parts, blend, held_out = self.fitted
        return [list(encoder), lens, *map(list, parts), blend, held_out]

    def set_extra_state(self, state: list[Any]) -> None:
        encoder, lens, witnesses, noise, committee, *rest = state
        parts = Lens(Encoder(*encoder), *lens), Witnesses(*witnesses), NoiseModel(*noise), Committee(*committee)
        self.fitted = Fitted(*parts, *rest)

    def _fit(self, lens: Lens, views: Views, val_views: Views) -> None:
        task, params, train, val = self.task, self.params, self.task.train, self.task.val
        witnesses, scores = fit_witnesses(views, train, task.num_classes, params.updates, task.rng)
        self.evidence = evidence = self._testimony(scores, train.graph, train.nodes)
        noise = fit_noise_model(evidence, train.labels, LEARNT)

        fit = SelfTraining(params.ridge, params.temperature, params.unlabelled_weight, params.rounds)
        val_rows = val_views.smooth[val.nodes]
        committee = convene(
            views.smooth, train, task.num_classes, fit, params.restarts, val_rows, self._trust, task.rng
        )

        blends = _BLENDS.to(val_rows)
        self.fitted = Fitted(lens, witnesses, noise, committee, blends[0], noise.logits(evidence))
        # Validation is too noisy to settle a near tie, so that goes to whichever suits the number of labels.
        few_labels = 1 / (1 + len(train) / (100 * task.num_classes))
        prior = 4 * (few_labels * blends[:, 0] + (1 - few_labels) * blends[:, 1] / 4)
        candidates = torch.tensordot(blends, self._opinions(val.graph, val.nodes), 1)
        self.fitted = self.fitted._replace(blend=self._trust(candidates, prior) @ blends)
        self.notes["blend"] = dict(
            zip(("committee", "noise_model", "networks"), self.fitted.blend.tolist(), strict=True)
        )

    def _opinions(self, graph: Graph, nodes: Tensor) -> Tensor:
        """3 × n × C: the probabilities of the committee, the noise model and the networks."""
        fitted = self.fitted
        views = fitted.lens.view(graph, self.smoothing)
        scores = fitted.witnesses(views, nodes)
        weighed = fitted.noise.logits(self._testimony(scores, graph, nodes))
        return torch.stack([fitted.committee(views.smooth[nodes]), softmax(weighed), softmax(scores[-1])])

    def _testimony(self, scores: Tensor, graph: Graph, nodes: Tensor) -> Tensor:
        # When inductive, no other graph has labels to hear, so the noise model must not learn to lean on them.
        hearing = graph is self.task.train.graph is self.task.val.graph
        heard = self._hearsay[:, nodes] if hearing else torch.zeros_like(scores[:2])
        return testimony(scores, heard, graph.memo("degrees", graph.adjacency().row_sums)[nodes])

    @cached_property
    def _hearsay(self) -> Tensor:
        return hearsay(self.task.train, self.task.num_classes, self.smoothing)

    def _trust(self, candidates: Tensor, prior: Tensor | float = 0) -> Tensor:
        """Shares for candidates (… × n × C probabilities), which grow steeply with their validation score."""
        labels = self.task.val.labels
        if self.task.num_classes == 2:
            areas = [roc_auc(p, labels.numpy(force=True)) or 0.0 for p in candidates.numpy(force=True)]
            scores = candidates.new_tensor(areas)
        else:
            scores = (candidates.max(2).indices == labels).sum(1).to(candidates) / max(1, len(labels))
        return (scores * math.sqrt(len(labels)) / _SHARPNESS + prior).softmax(0)
