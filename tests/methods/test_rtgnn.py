import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from noisegraph.contract import Subject
from noisegraph.graph import Graph
from noisegraph.graph.sparse import Sparse
from noisegraph.methods.common import candidate_edges
from noisegraph.methods.common.link_prediction import Links
from noisegraph.methods.rtgnn import RTGNN, PeerPredictions, govern, neighbour_loss
from noisegraph.training.loop import fit, train_epoch

SUBJECT = Subject("rtgnn", trials={"tau": {"rtgnn_params.tau": 0.9}})
CPU = torch.device("cpu")


def peers(first, second):
    return PeerPredictions(torch.stack([first.T, second.T]).log_softmax(1))


def in_float64(method):
    task = method.task
    graph = Graph(task.train.graph.x.double(), task.train.graph.edges, persistent=True)
    return RTGNN(
        method.params, replace(task, train=replace(task.train, graph=graph), val=replace(task.val, graph=graph))
    )


def kl(p, q):
    return (p * (p / q).log()).sum(-1)


def plain_loss(method, epoch):
    """The loss from dense matrices and loops over nodes, and the sizes of the trusted, relabelled and pseudo sets."""
    params, train, progress = method.params, method.task.train, epoch / method.task.training.epochs
    labelled, linked = train.nodes.tolist(), method.base.adjacency().to_dense() > 0
    z = F.normalize(method.encoder(train.graph.x, method.base, method.base.edges.all_nodes).relu())
    scores, count = z @ z.T, len(labelled)
    link = (scores[linked] - 1).square().mean() + scores[~linked & ~torch.eye(len(z), dtype=bool)].square().mean()

    others, unit = torch.tensor([i for i in range(len(z)) if i not in labelled]), F.normalize(train.graph.x)
    proposed = torch.zeros_like(linked)
    for i in labelled:
        proposed[i, others[(unit[others] @ unit[i]).topk(params.K).indices]] = True
    weights = torch.where(linked, 1, scores * ((proposed | proposed.T) & (scores >= params.tau)))
    graph = train.graph.with_edges(weights.nonzero().T, weights[weights != 0])
    p, q = (net(graph).logits.softmax(1) for net in method.peers)

    joint, gamma, divergence, choice = -(p * q).log(), p.amax(1) * q.amax(1), kl(p, q) + kl(q, p), p.argmax(1)
    agree, given = choice == q.argmax(1), joint[train.nodes, train.labels]
    quota = max(math.floor(count * (1 - progress / 2)), int((given < given.mean()).sum()))
    total, relabelled = 0, 0
    for row, (i, label) in enumerate(zip(labelled, train.labels, strict=True)):
        if row in given.argsort()[:quota]:
            total += given[row]
        elif agree[i] and choice[i] != label and gamma[i] > 1 - (1 - 1 / count) * progress:
            total, relabelled = total + gamma[i] ** ((1 - progress) / 2) * joint[i, choice[i]], relabelled + 1
        else:
            total += params.decay_w * given[row]
        shares = (weights[i] / weights[i].sum()).detach().nan_to_num()
        total += params.co_lambda * (divergence[i] + shares @ (kl(p.detach(), p[i]) + kl(q.detach(), q[i])))
    pseudo = others[agree[others] & (gamma[others] > params.th**2)]
    mined = (joint[pseudo, choice[pseudo]] / 2 + params.co_lambda * divergence[pseudo]).mean()
    return total / count + params.alpha * link + mined, (quota, relabelled, len(pseudo))


@pytest.mark.parametrize(("backbone", "epoch"), [("gcn", 0), ("gcn", 4), ("gat", 4), ("gin", 4)])
@pytest.mark.parametrize("explicit_up_to", [0, 99])
def test_a_step_equals_dense_loops(backbone, epoch, explicit_up_to, monkeypatch):
    monkeypatch.setattr(candidate_edges, "_EXPLICIT_UP_TO", explicit_up_to)
    settings = {"model.dropout": 0, "model.heads": 2, "rtgnn_params": {"n_neg": None, "tau": 0.6, "th": 0.6}}
    with SUBJECT.built(settings | {"model.name": backbone}) as built:
        method = in_float64(built)
        method.prepare()
        for _ in range(5):
            train_epoch(method, 0)
        expected, (trusted, relabelled, pseudo) = plain_loss(method, epoch)
        gradients = torch.autograd.grad(expected, list(method.parameters()), allow_unused=True)
        torch.testing.assert_close(method.step(method.task.train, epoch), expected)
    torch.testing.assert_close([weight.grad for weight in method.parameters()], list(gradients))
    assert method.stats == {"trusted": trusted, "relabelled": relabelled, "pseudo_labelled": pseudo}
    assert 0 < relabelled < 48 - trusted if epoch else trusted == 48


@given(st.integers(1, 30), st.integers(0, 19), st.integers(0, 99))
def test_at_least_half_the_labels_are_trusted_and_all_at_first(count, epoch, seed):
    generator = torch.Generator().manual_seed(seed)
    logits, labels = 4 * torch.randn(2, count, 3, generator=generator), torch.randint(3, (count,), generator=generator)
    trusted, relabelled = govern(peers(*logits), labels, epoch, 20)
    assert trusted.sum() >= (count // 2 if epoch else count)
    assert not (trusted & relabelled).any()


def test_a_contradicted_label_is_suspect_early_and_relabelled_late():
    logits = torch.tensor([[2.0, 0]] * 10)  # γ = 0.78
    labels = (torch.arange(10) == 4).long()
    for epoch, replaced in ((10, []), (90, [4])):
        trusted, relabelled = govern(peers(logits, logits), labels, epoch, 100)
        assert (~trusted).nonzero()[:, 0].tolist() == [4]
        assert relabelled.nonzero()[:, 0].tolist() == replaced


def test_agreement_costs_nothing_and_only_labelled_nodes_follow_their_neighbours():
    weights = torch.tensor([[0, 0, 1, 0.5], [0, 0, 0, 0], [1, 0, 0, 0], [0.5, 0, 0, 0]])
    adjacency, nodes = Sparse.from_scipy(weights.numpy(), CPU), torch.tensor([0, 1])
    same = peers(*torch.tensor([1.0, 2, 4]).expand(2, 4, 3))
    assert not same.divergence.any()
    assert neighbour_loss(same, nodes, adjacency) == pytest.approx(0, abs=1e-6)

    logits = torch.arange(24.0).view(2, 4, 3).sin().requires_grad_()
    neighbour_loss(peers(*logits), nodes, adjacency).backward()
    assert logits.grad.any(2).tolist() == [[True, False, False, False]] * 2


@pytest.mark.parametrize("backbone", ["gcn", "gat", "gatv2", "gin", "gps", "gcn_modified", "mlp"])
def test_added_edges_join_labelled_to_unlabelled_nodes_both_ways(backbone):
    with SUBJECT.built({"model.name": backbone, "rtgnn_params.tau": 0.6, "training.epochs": 2}) as method:
        fit(method)
    added = method.graph.adjacency().to_dense() - method.base.adjacency().to_dense()
    assert torch.equal(added, added.T)
    assert 0.6 <= added[added != 0].min() <= added.max() <= 1 + 1e-6
    assert (torch.isin(added.nonzero(), method.task.train.nodes).sum(1) == 1).all()


def test_without_candidates_it_uses_the_base_graph():
    with SUBJECT.built({"rtgnn_params.K": 0}) as method:
        fit(method)
    assert torch.equal(method.graph.adjacency().to_dense(), method.base.adjacency().to_dense())


def test_another_graph_is_made_symmetric_and_loses_its_loops():
    with SUBJECT.built() as method:
        graph = method.task.train.graph
        untidy, tidy = (graph.with_edges(torch.tensor(e)) for e in ([[0, 0, 2], [1, 1, 2]], [[0, 1], [1, 0]]))
        expected = sum(net(tidy).logits for net in method.eval().peers) / 2
        torch.testing.assert_close(method.infer(untidy).logits, expected)


def test_validation_loss_is_the_mean_of_the_two_cross_entropies():
    logged = []
    with SUBJECT.built({"training.epochs": 1}) as method:
        fit(method, logged.append)
    val = method.task.val
    losses = [F.cross_entropy(net(method.graph).logits[val.nodes], val.labels).item() for net in method.peers]
    assert logged[0].val_loss == pytest.approx(sum(losses) / 2)


def test_n_neg_sets_the_number_of_pairs_and_many_approach_the_closed_form(monkeypatch):
    z, sizes, draw, losses = F.normalize(torch.arange(480.0).view(120, 4).sin().relu()), [], Links.draw_unlinked, []
    monkeypatch.setattr(Links, "draw_unlinked", lambda *args: sizes.append(len(drawn := draw(*args))) or drawn)
    for n_neg in (3, 5000, None):
        with SUBJECT.built({"rtgnn_params.n_neg": n_neg}) as method:
            losses.append(method.link_loss(z).item())
    assert sizes == [180, 300_000]
    assert losses[1] == pytest.approx(losses[2], abs=3e-3)
