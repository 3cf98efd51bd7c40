"""What a FLOP count includes, and what a counter may change."""

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from noisegraph.backbones import ModelConfig
from noisegraph.backbones.gcn import GCN
from noisegraph.graph import Graph, flops
from noisegraph.graph.dense import edge_matmul
from noisegraph.params import BaseParams

NODES = 80


def graph_of(filled):
    torch.manual_seed(0)
    return Graph.build(torch.rand(NODES, 30) * (torch.rand(NODES, 30) < filled), torch.randint(NODES, (2, 100)))


def step(graph):
    torch.manual_seed(0)
    logits = GCN(ModelConfig(name="gcn", hidden_channels=8), BaseParams(), 30, 3)(graph, torch.arange(4)).logits
    logits.sum().backward()
    return logits


@pytest.mark.parametrize("filled", [1, 0.05], ids=["dense", "sparse"])
def test_a_step_counts_as_all_dense_rows_do_in_pytorchs_counter(filled):
    graph = graph_of(filled)
    with FlopCounterMode(display=False) as theirs:
        step(graph)
    assert flops.count(lambda: step(graph)) == theirs.get_total_flops() == 2 * NODES * (2 * 30 * 8 + 3 * 8 * 3)


def test_a_counter_that_keeps_the_routes_keeps_the_dropout_masks():
    graph, counter = graph_of(0.05), flops.Counter(changes_routes=False)
    counter.start()
    counted = step(graph)
    with FlopCounterMode(display=False):
        assert not counter.can_switch()
    assert counter.can_switch()
    counter.stop()
    assert torch.equal(counted, step(graph))
    assert 0 < counter.total < flops.count(lambda: step(graph))


def test_work_along_edges_and_cached_values_count_nothing():
    graph, x = graph_of(1), torch.ones(NODES, NODES)
    adjacency = x.to_sparse()
    assert flops.count(lambda: x @ x) == 2 * NODES**3
    assert flops.count(lambda: (adjacency @ x, torch.sparse.mm(adjacency, x), edge_matmul(x, x))) == 0
    assert flops.count(lambda: graph.memo("square", lambda: x @ x)) == 0
