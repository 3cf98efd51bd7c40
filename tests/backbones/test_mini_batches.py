"""A mini-batch that reads its features from the whole graph gives what one with a copy of them gives."""

from functools import partial

import numpy as np
import pytest
import torch

from noisegraph.graph import Graph, flops
from noisegraph.graph.samplers import neighborhoods

COUNT = 400


def whole_graph(filled):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(COUNT, 12)) * (rng.random((COUNT, 12)) < filled)
    return Graph.build(features, rng.integers(COUNT, size=(2, 12 * COUNT)))


def draw(graph, size, fan_out, together=1):
    seeds = np.arange(COUNT)
    return next(neighborhoods(graph, seeds, seeds, size, fan_out, np.random.default_rng(0), together))


def copied(batch):
    return Graph(batch.origin[0].sample(batch.origin[1], batch.edges).features, batch.edges, origin=batch.origin)


def step(net, graph, nodes):
    if (logits := net(graph, nodes).logits).requires_grad:
        logits.sum().backward()


@pytest.mark.parametrize("filled", [1, 0.08], ids=["dense", "sparse"])
@pytest.mark.parametrize("width", [3, 10, 16])
@pytest.mark.parametrize(("size", "fan_out"), [(1, [2, 2]), (2, [2, 9]), (60, [4, 4])])
@pytest.mark.parametrize("training", [True, False])
def test_outputs_gradients_and_operations_agree(filled, width, size, fan_out, training, build, assert_same):
    net, sample = build({"name": "gcn", "hidden_channels": width}), draw(whole_graph(filled), size, fan_out)
    graphs, nodes = (sample.graph, copied(sample.graph)), torch.from_numpy(sample.nodes)
    net.train(training)
    with torch.set_grad_enabled(training):
        ours, plain = (net(graph, nodes).logits for graph in graphs)
        counts = [flops.count(partial(step, net, graph, nodes)) for graph in graphs]
    assert "features" not in vars(sample.graph)
    assert counts[0] == counts[1] > 0
    if training:
        assert_same((ours,), (plain,), list(net.parameters()))
    else:
        torch.testing.assert_close(ours, plain)


def test_an_evaluation_follows_the_weights_and_the_graph(build):
    net = build({"name": "gcn"}).eval().requires_grad_(False)
    first, second = (draw(whole_graph(filled), 60, [4, 4]).graph for filled in (1, 0.5))
    with torch.no_grad():
        for batch, change in ((first, 0), (first, 1), (second, 0)):
            net.layers[0].conv.weight.data[0] += change
            torch.testing.assert_close(net(batch).logits, net(copied(batch)).logits)


def test_batches_side_by_side_equal_batches_alone(model, build):
    """With whole neighbourhoods nothing is random. Only a backbone that says it is local must agree."""
    net, graph, seeds = build(model), whole_graph(1), np.arange(10)

    def logits(together):
        samples = neighborhoods(graph, seeds, seeds, 4, [-1], np.random.default_rng(0), together)
        return torch.cat([net(sample.graph, torch.from_numpy(sample.nodes)).logits for sample in samples])

    assert torch.allclose(logits(3), logits(1)) == net.outputs_are_local
