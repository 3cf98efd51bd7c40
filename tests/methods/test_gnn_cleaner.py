from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F
from torch.testing import assert_close

from noisegraph.contract import Subject
from noisegraph.graph import Graph
from noisegraph.methods.gnn_cleaner import GNNCleaner, propagation
from noisegraph.methods.gnn_cleaner.propagation import similarities
from noisegraph.training.loop import train_epoch
from noisegraph.training.task import Batch

SUBJECT = Subject(
    "gnn_cleaner",
    settings={"gnn_cleaner_params.clean_set_ratio": 0.3},
    trials={"similarity_epsilon": {"gnn_cleaner_params.similarity_epsilon": 10}},
)


def cleaner_on(labels, edges, seed=0, **params):
    """A cleaner for a graph in which every node has a training label."""
    nodes = torch.arange(len(labels))
    graph = Graph.build(np.random.default_rng(0).normal(size=(len(labels), 4)).astype(np.float32), edges)
    train = Batch(graph, nodes, torch.tensor(labels), nodes)
    with SUBJECT.built() as method:
        return GNNCleaner(GNNCleaner.Params(**params), replace(method.task, train=train, val=train, seed=seed))


@given(st.lists(st.integers(0, 2), min_size=1, max_size=40), st.integers(0, 2**31), st.floats(0.01, 1))
def test_the_first_trusted_set_has_its_share_of_every_class(labels, seed, share):
    trusted = cleaner_on(labels, np.zeros((2, 0), int), seed, clean_set_ratio=share).trusted
    expected = [max(1, int(share * count + 0.5)) if count else 0 for count in np.bincount(labels)]
    assert np.bincount(np.array(labels)[trusted.numpy()]).tolist() == expected


def test_the_trusted_set_only_grows():
    with SUBJECT.built() as method:
        first = method.trusted.clone()
        for epoch in range(5):
            before = method.trusted.clone()
            train_epoch(method, epoch)
            assert method.trusted[before].all()
    assert method.stats["trusted"] == method.trusted.sum() > first.sum()


def test_a_flipped_label_is_outvoted_and_isolated_nodes_keep_their_own():
    cliques = np.array([*permutations(range(4), 2), *permutations(range(4, 8), 2)]).T
    method = cleaner_on([0, 0, 0, 1, 1, 1, 1, 1, 0, 2], cliques)
    method.trusted.zero_()[[0, 4]] = True
    q = method.propose(method.task.train)
    assert (~method.trusted).nonzero()[:, 0].tolist() == [3, 8, 9]
    assert_close(q, torch.eye(3)[[0, 0, 0, 0, 1, 1, 1, 1, 0, 2]])


@pytest.mark.parametrize("epsilon", [1e-8, 2])
def test_similarities_equal_the_dense_form(monkeypatch, epsilon):
    monkeypatch.setattr(propagation, "_GATHERED_AT_ONCE", 20)
    rng = np.random.default_rng(0)
    edges, hidden = (
        np.hstack([rng.integers(11, size=(2, 40)), [[0, 2], [1, 2]]]),
        torch.tensor(rng.normal(size=(12, 5))),
    )
    hidden[1] = hidden[0]
    linked = torch.zeros(12, 12).index_put(tuple(torch.tensor(edges)), torch.tensor(1.0)).fill_diagonal_(0)
    affinities = linked / ((hidden[:, None] - hidden).norm(dim=2) + epsilon)
    degrees = affinities.sum(1).clamp(min=epsilon)
    found = similarities(Graph.build(hidden, edges), hidden, epsilon).to_dense()
    assert_close(found, affinities / degrees.outer(degrees).sqrt())


def test_the_loss_and_its_gradients_equal_cross_entropy_on_mixed_labels():
    with SUBJECT.built({"model.dropout": 0}) as method, SUBJECT.built({"model.dropout": 0}) as twin:
        train = twin.task.train
        q, logits = twin.propose(train), twin(train.graph, train.nodes).logits
        a, b, y = twin.trusted, ~twin.trusted, F.one_hot(train.labels).float()
        u, v = (F.cross_entropy(logits[b], target[b], reduction="none").detach() for target in (y, q))
        w = twin.mixer(torch.stack([u, v], dim=1))
        w.retain_grad()
        loss = F.cross_entropy(logits[a], y[a]) + F.cross_entropy(logits[b], (1 - w) * y[b] + w * q[b])
        loss.backward()
        assert train_epoch(method, 0) == pytest.approx(loss.item())
    assert_close(w.grad[:, 0], (v - u) / len(u))
    for ours, plain in zip(method.parameters(), twin.parameters(), strict=True):
        assert_close(ours.grad, plain.grad)


def test_trusting_every_label_is_standard_training():
    settings = {"model.dropout": 0}
    ours = SUBJECT.run(settings | {"gnn_cleaner_params.clean_set_ratio": 1}).log["epoch_log"]
    plain = Subject("standard").run(settings).log["epoch_log"]
    assert [e["train_loss"] for e in ours] == pytest.approx([e["train_loss"] for e in plain], rel=1e-4)
    assert all(e["method"] == {"trusted": 48} for e in ours)


@pytest.mark.parametrize("name", ["gin", "gat", "gatv2", "gps", "gcn_modified", "mlp"])
def test_every_backbone_trains(name):
    assert SUBJECT.run({"model.name": name, "training.epochs": 3}).log["best_epoch"] is not None
