from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from noisegraph.contract import Subject
from noisegraph.graph import Graph
from noisegraph.methods import gnnguard
from noisegraph.training.loop import fit, train_epoch

SUBJECT = Subject("gnnguard")


def guard(**params):
    with SUBJECT.built({"gnnguard_params": params}) as method:
        return method.double()


def omega(method, graph):
    """Ω as a dense matrix, with a row for each sender."""
    guarded = method.guarded(graph)
    assert guarded.edge_weight.all()
    return guarded.adjacency().to_dense().T


def awkward(seed, sparse=False):
    """Directed, with loops, repeated edges, an isolated node and a row of zeros."""
    rng = np.random.default_rng(seed)
    x = rng.normal(0.5, 1, (12, 7)) * (rng.random((12, 7)) < 0.6)
    x[3] = 0
    return Graph.build(np.pad(x, ((0, 0), (0, 70 * sparse))), rng.integers(11, size=(2, 50)))


def plain_omega(graph, rounds, floor, beta):
    linked = (graph.adjacency().to_dense().T > 0).fill_diagonal_(False)

    def attention(r):
        cosines = F.normalize(r) @ F.normalize(r).T
        kept = linked & (cosines > 0) & (cosines >= floor - 1e-6)
        return F.normalize(cosines * kept, p=1) + torch.diag(1 / (kept.sum(1).double() + 1))

    r = graph.x
    result = attention(r)
    for _ in range(1, rounds):
        r = result.detach() @ r
        result = beta * result + (1 - beta) * attention(r)
    return result


@given(st.integers(0, 99), st.integers(1, 4), st.sampled_from([0, 0.1, 0.6]), st.booleans())
def test_omega_equals_a_dense_computation(seed, rounds, floor, sparse):
    method, graph = guard(K=rounds, P0=floor), awkward(seed, sparse)
    for gate in (0.3, -1):  # What was cached for one value must not serve the next.
        method.gate.data.fill_(gate)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(gnnguard, "_COLUMNS", 40 if sparse else 3)
            pair = omega(method, graph), plain_omega(graph, rounds, floor, method.gate.sigmoid())
        torch.testing.assert_close(*pair)
        if rounds > 1:
            torch.testing.assert_close(*(torch.autograd.grad(matrix.square().sum(), method.gate) for matrix in pair))


def test_attention_rows_are_normalised_and_ignore_scale():
    method, graph = guard(K=1), awkward(0)
    attention = omega(method, graph)
    others = attention.clone().fill_diagonal_(0)
    counts = others.count_nonzero(1).double()
    torch.testing.assert_close(others.sum(1), counts.sign())
    torch.testing.assert_close(attention.diag(), 1 / (counts + 1))
    torch.testing.assert_close(omega(method, graph.with_features(graph.x * torch.arange(1, 13)[:, None])), attention)


def test_a_cosine_at_the_threshold_is_kept():
    x = np.zeros((2, 19), dtype=np.float32)
    x[0, :10] = x[1, 9:] = 0.1
    assert len(guard(K=1, P0=0.1).guarded(Graph.build(x, np.array([[0], [1]]))).edges) == 3


@pytest.mark.parametrize("backbone", ["gcn", "gat", "gatv2", "gin", "gps", "gcn_modified", "mlp"])
def test_an_edge_between_orthogonal_nodes_has_no_effect(backbone):
    x = np.eye(12, dtype=np.float32)[[0, 0, 1]]
    with SUBJECT.built({"model.name": backbone, "gnnguard_params.K": 1, "training.epochs": 2}) as method:
        fit(method)
    graphs = [Graph.build(x, np.array(edges)) for edges in ([[0, 1], [1, 2]], [[0], [1]])]
    assert method.guarded(graphs[0]).edge_index.T.tolist() == [[0, 0], [0, 1], [1, 1], [2, 2]]
    assert torch.equal(*(method.infer(graph).logits for graph in graphs))


def test_the_gate_learns():
    with SUBJECT.built({"training.weight_decay": 0}) as method:
        before = method.gate.item()
        train_epoch(method, 0)
    assert method.gate.grad != 0
    assert method.gate != before


def test_without_attention_it_is_standard():
    logs = SUBJECT.run({"gnnguard_params.attention": False}).log, Subject("standard").run().log
    assert logs[0]["epoch_log"] == logs[1]["epoch_log"]


def test_graphs_of_one_size_get_their_own_omega():
    method, graph = guard(), awkward(0)
    for other in (graph, replace(graph, edges=awkward(1).edges), graph.with_features(awkward(1).features)):
        torch.testing.assert_close(omega(method, other), plain_omega(other, 2, 0.1, method.gate.sigmoid()))


def test_it_reports_heavy_pruning_and_a_dead_parameter():
    assert not SUBJECT.run().log["notices"]
    for _ in range(2):  # The second run finds the attention cached.
        log = SUBJECT.run({"gnnguard_params": {"P0": 0.99, "D2": 8}}).log
        assert [notice.split()[0] for notice in log["notices"]] == ["gnnguard_params.D2", "gnnguard_params.P0"]
        assert log["epoch_log"][0]["method"]["edges_kept"] < 0.1
