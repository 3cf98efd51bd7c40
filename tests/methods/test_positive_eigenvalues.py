"""Positive Eigenvalues: the projection, and which matrices it reaches."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from noisegraph.contract import Subject
from noisegraph.core.errors import InputError
from noisegraph.methods.positive_eigenvalues import positive_part
from noisegraph.training.loop import fit, snapshot, train_epoch

SUBJECT = Subject("positive_eigenvalues")


@pytest.mark.parametrize(
    ("matrix", "expected", "clipped"),
    [
        ([[2, 0], [0, -3]], [[2, 0], [0, 0]], 1),
        ([[2, 1], [1, 2]], [[2, 1], [1, 2]], 0),
        ([[1, -1], [1, 1]], [[1, 0], [0, 1]], 0),
    ],
)
def test_known_projections(matrix, expected, clipped):
    projected, count = positive_part(torch.tensor(matrix).double())
    torch.testing.assert_close(projected, torch.tensor(expected).double())
    assert count == clipped


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 999))
def test_the_real_basis_gives_the_complex_formula(seed):
    matrix = np.random.default_rng(seed).normal(size=(8, 8))
    values, vectors = np.linalg.eig(matrix)
    projected, _ = positive_part(torch.from_numpy(matrix))
    assert projected.numpy() == pytest.approx((vectors * values.real.clip(0) @ np.linalg.inv(vectors)).real, abs=1e-9)
    assert np.linalg.eigvals(projected.numpy()) == pytest.approx(
        np.linalg.eigvals(projected.numpy()).real.clip(0), abs=1e-8
    )
    torch.testing.assert_close(positive_part(projected)[0], projected)


@pytest.mark.parametrize("matrix", [[[1, float("nan")], [0, 1]], [[0, 1, 0], [0, 0, 1], [0, 0, 0]]])
def test_a_matrix_without_a_basis_is_left_alone_and_counted(matrix):
    weight = torch.tensor(matrix).float()
    with SUBJECT.built() as method:
        method.constrain(weight)
    torch.testing.assert_close(weight, torch.tensor(matrix).float(), equal_nan=True)
    assert method.stats["skipped_projections"] == 1


@pytest.mark.parametrize(
    ("model", "blocks", "matrices"),
    [
        ({"name": "gcn"}, 1, 1),
        ({"name": "gcn", "n_layers": 3}, 0, 1),
        ({"name": "gcn", "n_layers": 1, "jk": "cat"}, 1, 1),
        ({"name": "gat", "heads": 4, "hidden_channels": 4}, 4, 4),
        ({"name": "gatv2", "heads": 4}, 1, 1),
        ({"name": "gin"}, 0, 2),
        ({"name": "gps"}, 0, 6),
        ({"name": "gcn_modified", "n_layers": 3}, 0, 2),
        ({"name": "gcn_modified", "n_layers": 3, "lin_res": True}, 0, 4),
    ],
    ids=str,
)
def test_every_square_matrix_is_constrained_after_one_epoch(model, blocks, matrices):
    with SUBJECT.built({f"model.{key}": value for key, value in model.items()}) as method:
        train_epoch(method, 0)
    assert (len(method.net.adapter.blocks) if method.net.adapter else 0) == blocks
    assert len(method.constrained) == matrices
    assert all(torch.linalg.eigvals(weight).real.min() >= -1e-4 for weight in method.constrained)
    assert method.stats["clipped_eigenvalues"] >= 1


def test_other_weights_take_the_step_of_standard():
    def stepped(subject):
        with subject.built({"model.n_layers": 3}) as method:
            train_epoch(method, 0)
        return list(method.parameters())

    for ours, theirs in zip(stepped(SUBJECT), stepped(Subject("standard")), strict=True):
        assert torch.equal(ours, theirs) == (ours.shape != (16, 16))


def test_q_is_saved_and_shapes_the_logits_but_not_the_embeddings():
    with SUBJECT.built() as method:
        fit(method)
        graph, state = method.task.train.graph, snapshot(method)
        before = method.infer(graph)
        state["net.adapter.blocks.0"].zero_()
        method.load_state_dict(state)
        after = method.infer(graph)
    assert not torch.allclose(before.logits, after.logits)
    assert torch.equal(before.hidden, after.hidden)


def test_a_backbone_without_a_hidden_layer_is_refused():
    with pytest.raises(InputError, match="hidden layer"):
        SUBJECT.spec({"model.n_layers": 1})


def test_its_own_batch_size_changes_nothing_and_says_so():
    record = SUBJECT.run({"positive_eigenvalues_params.batch_size": 32})
    assert record.log["epoch_log"] == SUBJECT.run().log["epoch_log"]
    assert ["training.batch_size" in notice for notice in record.log["notices"]] == [True]
