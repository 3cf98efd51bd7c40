from collections import Counter
from itertools import combinations

import numpy as np
import pytest
import scipy.stats
import torch
from hypothesis import given
from hypothesis import strategies as st

from noisegraph.backbones import ModelConfig
from noisegraph.core.registry import lookup
from noisegraph.graph import Graph
from noisegraph.graph.samplers import SamplerParams, cluster, graphsaint, neighbor, random_node
from noisegraph.params import BaseParams
from noisegraph.training.config import TrainingConfig
from noisegraph.training.task import Batch, Task

SAMPLERS = [neighbor, cluster, graphsaint, random_node]
PARAMS = SamplerParams(num_neighbors=[3, 2], num_parts=4, num_steps=5)


def graph_of(pairs, count):
    """Each node's first feature is its id plus 1."""
    features = np.stack([np.arange(1.0, count + 1), np.random.default_rng(0).normal(size=count)], axis=1)
    return Graph.build(features, np.array(pairs, dtype=np.int64).reshape(-1, 2).T)


def random_graph(count=80, edges=240):
    return graph_of(np.random.default_rng(0).integers(count - 2, size=(edges, 2)), count)


def links(graph):
    """Its edges in the ids of the whole graph, with how often each occurs."""
    return Counter(map(tuple, graph.node_ids[graph.edge_index].T.tolist()))


def epoch(sampler, graph, nodes, size=8, params=PARAMS, seed=0):
    return list(sampler(graph, np.asarray(nodes), size, params, np.random.default_rng(seed)))


@st.composite
def problems(draw):
    """Any small graph, with loops, repeats and isolated nodes; some of its nodes; and a batch size."""
    node = st.integers(0, (count := draw(st.integers(1, 25))) - 1)
    graph = graph_of(draw(st.lists(st.tuples(node, node), max_size=80)), count)
    return graph, np.array(draw(st.lists(node, min_size=1, unique=True))), draw(st.integers(1, 30))


@pytest.mark.parametrize("sampler", SAMPLERS)
@given(problems())
def test_batches_hold_the_right_nodes_features_and_edges(sampler, problem):
    graph, nodes, size = problem
    samples, whole = epoch(sampler, *problem), links(graph)
    for sample in samples:
        members = sample.graph.node_ids.tolist()
        assert len(set(members)) == len(members)
        assert (sample.graph.x[:, 0] - 1).tolist() == members
        assert [members[node] for node in sample.nodes] == nodes[sample.ids].tolist() != []
        if sampler is neighbor:
            assert links(sample.graph) <= whole
            assert len(sample.nodes) <= size
        else:
            assert links(sample.graph) == {pair: n for pair, n in whole.items() if set(pair) <= set(members)}
            assert set(nodes[sample.ids]) == set(nodes) & set(members)
    if sampler is not graphsaint:
        assert sorted(np.concatenate([sample.ids for sample in samples])) == list(range(len(nodes)))


@given(problems(), st.lists(st.integers(-1, 4), min_size=1, max_size=3))
def test_each_newly_reached_node_draws_its_share_of_edges_once(problem, fan_out):
    degrees = np.bincount(problem[0].edges.target, minlength=problem[0].num_nodes)
    for sample in epoch(neighbor, *problem, SamplerParams(num_neighbors=fan_out)):
        edges, frontier = sample.graph.edges, set(sample.nodes)
        reached, expected = set(frontier), np.zeros(edges.num_nodes, dtype=int)
        for limit in fan_out:
            for node in frontier:
                degree = degrees[sample.graph.node_ids[node]]
                expected[node] = degree if limit < 0 else min(limit, degree)
            frontier = set(edges.source[np.isin(edges.target, list(frontier))]) - reached
            reached |= frontier
        assert np.bincount(edges.target, minlength=edges.num_nodes).tolist() == expected.tolist()
        assert len(reached) == edges.num_nodes


@pytest.mark.parametrize("limit", [1, 3, 5])
def test_every_set_of_neighbours_is_as_likely(limit):
    hubs = np.arange(6, 4006)
    graph = graph_of([(source, hub) for hub in hubs for source in range(6)], 4006)
    (sample,) = epoch(neighbor, graph, hubs, len(hubs), SamplerParams(num_neighbors=[limit]))
    drawn = sample.graph.node_ids[sample.graph.edges.source].view(-1, limit).sort().values
    counts = Counter(map(tuple, drawn.tolist()))
    assert counts.keys() == set(combinations(range(6), limit))
    assert scipy.stats.chisquare(list(counts.values())).pvalue > 1e-3


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_the_seed_alone_decides_the_batches(sampler):
    def drawn(seed):
        samples = epoch(sampler, random_graph(), range(0, 80, 2), seed=seed)
        return [(sample.graph.node_ids.tolist(), sample.graph.edge_index.tolist()) for sample in samples]

    assert drawn(0) == drawn(0) != drawn(1)


def test_cluster_finds_the_cliques_of_a_ring():
    cliques = np.random.default_rng(0).permutation(40).reshape(4, 10)
    pairs = [pair for clique in cliques for pair in combinations(clique, 2)]
    graph = graph_of([*pairs, *zip(cliques[:, 0], np.roll(cliques[:, 1], 1), strict=True)], 40)
    parts = {frozenset(sample.graph.node_ids.tolist()) for sample in epoch(cluster, graph, range(40))}
    assert parts == set(map(frozenset, cliques.tolist()))


def test_graphsaint_walks_along_the_edges_and_stops_at_a_dead_end():
    graph = graph_of([(node, node + 1) for node in range(9)], 10)
    samples = epoch(graphsaint, graph, range(10), 1, SamplerParams(walk_length=3, num_steps=200))
    assert len(samples) == 200
    walks = {tuple(sample.graph.node_ids.tolist()) for sample in samples}
    assert walks == {tuple(range(root, min(root + 4, 10))) for root in range(10)}


@pytest.mark.parametrize(("size", "pieces"), [(25, [27, 27, 26]), (40, [40, 40]), (500, [80])])
def test_random_node_cuts_even_pieces(size, pieces):
    assert [sample.graph.num_nodes for sample in epoch(random_node, random_graph(), range(80), size)] == pieces


@pytest.mark.parametrize(
    "model",
    [{"name": name} for name in ("gat", "gatv2", "gin", "mlp")]
    + [{"name": "gcn_modified", "inner_gnn": inner} for inner in ("sage", "gat")],
    ids=str,
)
def test_with_all_neighbours_a_degree_free_backbone_gives_the_full_graph_logits(model):
    torch.manual_seed(0)
    graph, nodes, config = random_graph(), torch.arange(79, 0, -3), ModelConfig(hidden_channels=8, heads=2, **model)
    net = lookup("backbone", config.name).target(config, BaseParams(), 2, 3).double().eval()
    whole, params = net(graph)[nodes], SamplerParams(num_neighbors=[-1, -1])
    for sample in epoch(neighbor, graph, nodes, params=params):
        torch.testing.assert_close(net(sample.graph).logits[sample.nodes], whole.logits[sample.ids])

    labelled = Batch(graph, nodes, nodes % 3, torch.arange(len(nodes)))
    training = TrainingConfig(method="standard", batch_size=4, sampler_params=params)
    batched = Task(labelled, labelled, 3, config, training, 0, BaseParams()).infer(net, graph, nodes)
    torch.testing.assert_close((batched.logits, batched.hidden), (whole.logits, whole.hidden))
