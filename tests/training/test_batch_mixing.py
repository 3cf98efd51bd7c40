"""Networks whose outputs depend on the whole batch, on a graph whose parts and node ids both follow the classes."""

import numpy as np
import pytest
import torch

from noisegraph import run_experiment
from noisegraph.contract import Subject
from noisegraph.core.registry import COMPONENTS
from noisegraph.datasets import DatasetConfig, load
from noisegraph.graph import Graph, samplers

SAMPLERS = sorted(COMPONENTS["sampler"])
MIXING = [
    {"name": "gps"},
    {"name": "gcn_modified", "mod_norm": "bn"},
    *({"name": name, "normalization": norm} for name in ("gcn", "gat", "gin", "mlp") for norm in ("batch", "pair")),
]


@pytest.fixture(scope="module")
def sorted_by_class():
    data = load(DatasetConfig(name="csbm", num_nodes=240, num_classes=3, homophily=0.95, signal=3))
    order = np.argsort(data.labels, kind="stable")
    return {"x": data.features[order], "y": data.labels[order], "edge_index": order.argsort()[data.edge_index]}


def accuracy(data, model, **training):
    sampling = {"batch_size": 40, "sampler_params": {"num_parts": 3, "num_steps": 3, "num_neighbors": [3, 3]}}
    config = {
        "device": "cpu",
        "dataset": {"split": [0.5, 0.2, 0.3]},
        "model": {"hidden_channels": 16, "heads": 2, "dropout": 0} | model,
        "training": {"method": "standard", "epochs": 8, "lr": 0.02, **sampling, **training},
    }
    return run_experiment(config, data=data)["test_cls"]["accuracy"]


def named(model):
    return "-".join(model.values())


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("model", MIXING, ids=named)
def test_it_learns_under_every_sampler(sorted_by_class, model, sampler):
    assert accuracy(sorted_by_class, model, sampler=sampler) > 0.75  # Chance is a third.


@pytest.mark.parametrize("name", ["gcn", "mlp"])
def test_batched_evaluation_does_not_follow_the_numbering(sorted_by_class, name):
    assert accuracy(sorted_by_class, {"name": name, "normalization": "pair"}, final_eval="batched") > 0.75


@pytest.mark.parametrize(("norm", "fixed"), [("layer", True), ("batch", False), ("pair", False)])
@pytest.mark.parametrize("parts", [1, 4])
def test_cluster_batches_cover_the_graph_and_are_drawn_anew_only_where_needed(norm, fixed, parts):
    settings = {"training.batch_size": 16, "training.sampler": "cluster", "training.sampler_params.num_parts": parts}
    with Subject("standard").built(settings | {"model.normalization": norm}) as method:
        first, second = ({frozenset(batch.ids.tolist()) for batch in method.batches(epoch)} for epoch in (0, 1))
        assert sorted(row for batch in first for row in batch) == list(range(len(method.task.train)))
    assert len(first) == parts
    assert (first == second) == (fixed or parts == 1)


@pytest.mark.parametrize(("size", "batches"), [(1, 16), (60, 4), (240, 2)])
def test_parts_are_made_finer_only_to_stay_within_the_batch_size(sorted_by_class, size, batches):
    graph = Graph.build(sorted_by_class["x"], sorted_by_class["edge_index"])
    sampler, params = samplers.sampler_for("cluster", local=False), samplers.SamplerParams(num_parts=16)
    assert len(list(sampler(graph, np.arange(240), size, params, np.random.default_rng(0)))) == batches


def test_shuffled_evaluation_returns_the_rows_in_the_order_asked_for():
    settings = {"model.name": "mlp", "model.normalization": "batch", "training.batch_size": 16}
    with Subject("standard").built(settings) as method:
        graph, nodes = method.task.train.graph, method.task.train.nodes.flip(0)
        batched, exact = method.infer(graph, nodes), method.infer(graph, nodes, exact=True)
    torch.testing.assert_close([batched.logits, batched.hidden], [exact.logits, exact.hidden])
