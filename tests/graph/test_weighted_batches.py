"""A mini-batch of a weighted graph keeps the weights, and their gradient."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from noisegraph.contract import Subject
from noisegraph.core.registry import lookup
from noisegraph.graph import Graph
from noisegraph.graph.samplers import SamplerParams


@pytest.mark.parametrize("name", ["neighbor", "cluster", "graphsaint", "random_node"])
def test_each_sampled_edge_has_its_weight(name):
    rng = np.random.default_rng(0)
    index = rng.integers(80, size=(2, 600))
    weight = torch.tensor(1.0 + 100 * index[0] + index[1], requires_grad=True)
    graph = Graph.build(rng.normal(size=(80, 3)), index).with_weights(weight)
    params = SamplerParams(num_neighbors=[3, 2], num_parts=3, num_steps=3)
    samples = list(lookup("sampler", name).target(graph, np.arange(40), 16, params, rng))
    for sample in samples:
        source, target = sample.graph.node_ids[sample.graph.edge_index].double()
        assert_close(sample.graph.edge_weight, 1 + 100 * source + target)
        sample.graph.edge_weight.sum().backward()
    assert weight.grad.sum() == sum(len(sample.graph.edges) for sample in samples) > 0


def test_an_edge_of_weight_zero_takes_no_place_in_a_neighbourhood():
    star = np.stack([np.arange(1, 21), np.zeros(20, dtype=int)])
    graph = Graph.build(np.ones((21, 1)), star).with_weights((torch.arange(20) < 2).double())
    draw = lookup("sampler", "neighbor").target
    (sample,) = draw(graph, np.array([0]), 1, SamplerParams(num_neighbors=[2]), np.random.default_rng(0))
    assert sorted(sample.graph.node_ids.tolist()) == [0, 1, 2]


def test_evaluation_in_batches_of_whole_neighbourhoods_equals_the_full_pass():
    settings = {"training.batch_size": 16, "training.sampler_params.num_neighbors": [-1, -1, -1]}
    with Subject("standard").built(settings) as method:
        val = method.task.val
        graph = val.graph.with_weights(torch.rand(len(val.graph.edges)) * 5)
        assert_close(method.infer(graph, val.nodes).logits, method.infer(graph, val.nodes, exact=True).logits)
