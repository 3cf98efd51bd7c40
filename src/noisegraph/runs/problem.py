"""One run's data: the split, the noise draw and the graphs. It knows the clean labels."""

from dataclasses import dataclass

import numpy as np
import torch

from noisegraph.config import Spec
from noisegraph.datasets import Dataset, make_split
from noisegraph.graph import Graph
from noisegraph.metrics.oversmoothing import Smoothness
from noisegraph.noise import Draw, corrupt
from noisegraph.runs.graph_cache import graph_of, smoothness_of, subgraph_of
from noisegraph.training.task import Batch, Task

SPLITS = ("train", "val", "test")


@dataclass(frozen=True, eq=False)
class Part:
    """One split of a run's data.

    Attributes:
        ids: Its nodes in the dataset.
        graph, nodes: The graph on which it is predicted, and its nodes there.
        clean, observed: Its labels before and after the noise.
    """

    ids: np.ndarray
    graph: Graph
    nodes: torch.Tensor
    clean: np.ndarray
    observed: np.ndarray

    def batch(self) -> Batch:
        """What a method may see of the split: copies of its nodes and of its noisy labels."""
        labels = torch.tensor(self.observed, device=self.graph.device)
        return Batch(self.graph, self.nodes.clone(), labels, torch.arange(len(labels), device=self.graph.device))


@dataclass(frozen=True, eq=False)
class Problem:
    """The whole graph, its splits by name, and the task, which is all that a method gets of them."""

    graph: Graph
    parts: dict[str, Part]
    task: Task

    def smoothness(self, split: str) -> Smoothness:
        return smoothness_of(self.graph, self.parts[split].ids)


def run_seed(spec: Spec, run_id: int) -> int:
    return spec.options.seed + 100 * run_id


def noise_seed(spec: Spec, run_id: int) -> int:
    return spec.noise.seed + 10 * run_id


def make_problem(spec: Spec, run_id: int, dataset: Dataset, device: torch.device) -> Problem:
    """Split the nodes, corrupt the training and validation labels, and cut the graph if the mode says so."""
    graph, seed = graph_of(dataset, device), run_seed(spec, run_id)
    split = make_split(dataset, spec.dataset, seed)

    labelled = np.sort(np.concatenate([split.train, split.val]))
    noise, clean = spec.noise, np.asarray(dataset.labels)
    draw = Draw(
        clean[labelled],
        dataset.num_classes,
        noise.rate,
        noise_seed(spec, run_id),
        graph,
        labelled,
        spec.params_of("noise"),
    )
    observed = clean.copy()
    observed[labelled] = corrupt(noise.type, draw)
    if not noise.validation:
        observed[split.val] = clean[split.val]

    parts, inductive = {}, spec.training.mode == "inductive"
    for name, ids in zip(SPLITS, split, strict=True):
        ids = np.array(ids, dtype=np.int64)
        own_graph, nodes = (subgraph_of(graph, ids), np.arange(len(ids))) if inductive else (graph, ids)
        parts[name] = Part(ids, own_graph, torch.from_numpy(nodes).to(device), clean[ids], observed[ids])

    train, val = parts["train"].batch(), parts["val"].batch()
    task = Task(train, val, dataset.num_classes, spec.model, spec.training, seed, spec.params_of("backbone"))
    return Problem(graph, parts, task)
