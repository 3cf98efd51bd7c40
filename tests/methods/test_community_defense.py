"""Community Defense: the communities, the capped weight, and both objectives."""

from itertools import combinations

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F

from noisegraph.contract import Subject
from noisegraph.core.errors import InputError
from noisegraph.graph.edges import Edges
from noisegraph.methods.common import blockwise
from noisegraph.methods.community_defense import head_loss, negative_pairs
from noisegraph.methods.community_defense.communities import louvain, spectral
from noisegraph.training.loop import train_epoch
from noisegraph.training.optim import descend

BLOCK, CPU = "community_defense_params", torch.device("cpu")
PAIRWISE, SPECTRAL = {f"{BLOCK}.objective": "pairwise"}, {f"{BLOCK}.community_method": "spectral"}
SUBJECT = Subject(
    "community_defense",
    trials={
        "num_communities": SPECTRAL,
        **dict.fromkeys(["pos_weight", "neg_weight", "margin", "num_neg_samples"], PAIRWISE),
    },
)

CLIQUES = [*combinations(range(5), 2), *combinations(range(5, 10), 2), (4, 5)]


def edges_of(pairs, count):
    return Edges.from_index(np.array(list(pairs), dtype=int).reshape(-1, 2).T, count, CPU)


def parts(communities):
    assert set(communities) == set(range(communities.max() + 1))
    return sorted(np.flatnonzero(communities == number).tolist() for number in set(communities))


def test_two_cliques_and_two_isolated_nodes():
    edges, cliques = edges_of([*CLIQUES, (0, 0), (1, 0), (11, 11)], 12), [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]
    assert parts(louvain(edges)) == [*cliques, [10], [11]]
    assert parts(spectral(edges, 2)) == [*cliques, [10, 11]]


def test_planted_communities_in_a_larger_graph():
    graph = nx.planted_partition_graph(4, 80, 0.3, 0.005, seed=0)
    planted = np.arange(320).reshape(4, 80).tolist()
    assert parts(louvain(edges_of(graph.edges, 320))) == planted
    assert parts(spectral(edges_of(graph.edges, 320), 4)) == planted


def test_louvain_repeats_and_reaches_the_modularity_of_networkx():
    graph = nx.powerlaw_cluster_graph(400, 2, 0.5, seed=0)
    ours, again = (parts(louvain(edges_of(graph.edges, 400))) for _ in range(2))
    theirs = nx.community.louvain_communities(graph, seed=0)
    assert ours == again
    assert nx.community.modularity(graph, ours) > nx.community.modularity(graph, theirs) - 0.02


def test_graphs_too_small_to_cluster():
    assert parts(louvain(edges_of([], 3))) == [[0], [1], [2]]
    assert parts(spectral(edges_of([], 3), 2)) == [[0], [1, 2]]
    assert parts(spectral(edges_of([(1, 2)], 5), 3)) == [[0, 3, 4], [1], [2]]


def test_more_communities_than_nodes_are_refused():
    with pytest.raises(InputError, match="num_communities is 120"):
        SUBJECT.run({**SPECTRAL, f"{BLOCK}.num_communities": 120})


def test_mostly_singletons_are_reported():
    notices = SUBJECT.run({**SPECTRAL, f"{BLOCK}.num_communities": 70, "training.epochs": 1}).log["notices"]
    assert any("70 communities" in notice for notice in notices)


def test_idle_parameters_get_one_notice():
    given = {f"{BLOCK}.margin": 1.5, f"{BLOCK}.pos_weight": 1, "training.epochs": 1}
    assert ["objective" in notice for notice in SUBJECT.run(given).log["notices"]] == [True]
    assert not SUBJECT.spec({**given, **PAIRWISE}).warnings
    assert "spectral" in next(iter(SUBJECT.spec({f"{BLOCK}.num_communities": 3}).warnings))


@pytest.mark.parametrize("strength", [1, 2])
def test_the_weight_is_ramped_capped_and_then_scaled(strength):
    log = SUBJECT.run({f"{BLOCK}.lambda_comm": strength, "training.epochs": 20}).log["epoch_log"]
    ramps = np.arange(1, 21) / 50
    supervised, auxiliary, weight = (
        np.array([epoch["method"][key] for epoch in log])
        for key in ("cross_entropy", "auxiliary_loss", "auxiliary_weight")
    )
    caps = 0.25 * supervised / auxiliary
    assert ramps[0] < caps[0]
    assert ramps[-1] > caps[-1]
    assert weight == pytest.approx(strength * np.minimum(ramps, caps), rel=1e-5)
    assert [epoch["train_loss"] for epoch in log] == pytest.approx(supervised + weight * auxiliary, rel=1e-5)


def test_without_its_term_it_is_clipped_cross_entropy():
    with SUBJECT.built({f"{BLOCK}.lambda_comm": 0, "model.dropout": 0}) as method:
        method.prepare()
        train, net = method.task.train, method.task.backbone()
        net.load_state_dict(method.net.state_dict())
        optimizer = method.task.optimizer(net.parameters())
        for epoch in range(4):
            train_epoch(method, epoch)
            descend(
                F.cross_entropy(net(train.graph, train.nodes).logits, train.labels), optimizer, clip=net.parameters()
            )
    torch.testing.assert_close(method.net.state_dict(), net.state_dict(), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("size", [None, 8])
def test_the_head_learns_the_communities_of_the_whole_graph(size):
    with SUBJECT.built({"training.batch_size": size}) as method:
        method.prepare()
        batch = next(iter(method.batches(0)))
        method.step(batch, 0)
        assert all(part.grad.any() for part in method.head)
        hidden, (weight, bias) = method(batch.graph).hidden, method.head
        targets = torch.as_tensor(louvain(method.task.train.graph.edges))[batch.graph.node_ids].long()
        expected = F.cross_entropy(hidden @ weight + bias, targets)
        torch.testing.assert_close(method.auxiliary_loss(hidden, batch.graph), expected)


def test_the_blocked_head_equals_the_dense_one(monkeypatch):
    monkeypatch.setattr(blockwise, "_ENTRIES", 1)
    draw = {"dtype": torch.float64, "generator": torch.Generator().manual_seed(0), "requires_grad": True}
    hidden, weight, bias = inputs = [torch.randn(shape, **draw) for shape in [(300, 4), (4, 20), (20,)]]
    targets = torch.arange(300) % 20
    ours, plain = head_loss(hidden, targets, weight, bias), F.cross_entropy(hidden @ weight + bias, targets)
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(torch.autograd.grad(ours, inputs), torch.autograd.grad(plain, inputs))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 4), min_size=1, max_size=8).map(np.array))
def test_negatives_are_all_the_nodes_of_other_communities_and_no_more(groups):
    pairs = negative_pairs(groups, 200, np.random.default_rng(0), CPU)
    drawn = np.zeros(pairs.shape, dtype=bool)
    drawn[pairs.rows, pairs.columns] = True
    assert (drawn == (groups[:, None] != groups)).all()


@pytest.mark.parametrize("single", [False, True], ids=["several communities", "one community"])
def test_the_pairwise_loss_equals_its_definition(single):
    with SUBJECT.built({**PAIRWISE, f"{BLOCK}.neg_weight": 5}) as method:
        method.prepare()
        if single:
            method.communities.zero_()
        graph, groups = method.task.train.graph, method.communities
        hidden = torch.randn(120, 4, dtype=torch.float64).index_fill(0, torch.tensor(7), 0).requires_grad_()
        ours = method.auxiliary_loss(hidden, graph)
    unit, (source, target) = F.normalize(hidden), graph.edges.undirected.index
    plain = 2 * (unit[source] - unit[target]).square().sum(1)[groups[source] == groups[target]].mean()
    if not single:
        pairs = negative_pairs(groups.numpy(), 3, method.task.stream("method"), CPU)
        plain = plain + 5 * (1.5 - (unit[pairs.rows] - unit[pairs.columns]).norm(dim=1)).relu().square().mean()
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(torch.autograd.grad(ours, hidden), torch.autograd.grad(plain, hidden))


@pytest.mark.parametrize("changes", [{"training.batch_size": 4}, {"training.mode": "inductive", **SPECTRAL}])
def test_pairwise_trains_on_parts_of_the_graph(changes):
    assert SUBJECT.run({**PAIRWISE, **changes, "training.epochs": 2}).log["best_epoch"] is not None
