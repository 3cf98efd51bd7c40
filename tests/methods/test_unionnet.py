from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from noisegraph.contract import Subject
from noisegraph.methods.unionnet import UnionNET
from noisegraph.training.loop import fit
from noisegraph.training.task import Batch

SUBJECT = Subject(
    "unionnet",
    trials={
        "warmup_epochs": {"unionnet_params.warmup_acc": 1, "unionnet_params.warmup_epochs": 2},
        "warmup_acc": {"unionnet_params.warmup_acc": 1},
    },
)
NO_WARMUP = {"unionnet_params.warmup_epochs": 0}


def labelled(labels, **params):
    """The method, with these labels on the first nodes."""
    with SUBJECT.built({"model.dropout": 0, "unionnet_params": {"warmup_epochs": 0, **params}}) as method:
        task, rows = method.task, torch.arange(len(labels))
        return UnionNET(method.params, replace(task, train=Batch(task.train.graph, rows, torch.tensor(labels), rows)))


def plain_votes(embeddings, labels, k):
    unit = F.normalize(embeddings)
    similarities, voters = (unit @ unit.T).fill_diagonal_(-torch.inf).topk(min(k, len(unit) - 1))
    return (similarities.softmax(1)[:, :, None] * F.one_hot(labels, 3)[voters]).sum(1)


@given(st.lists(st.integers(0, 2), min_size=2, max_size=60), st.sampled_from([1, 3, 100]))
def test_votes_equal_a_dense_search(labels, k):
    embeddings = torch.randn(len(labels), 5, generator=torch.Generator().manual_seed(k))
    votes = labelled(labels, k=k).votes(embeddings)
    torch.testing.assert_close(votes, plain_votes(embeddings, torch.tensor(labels), k))
    torch.testing.assert_close(votes.sum(1), torch.ones(len(labels)))


def test_a_lone_node_votes_for_its_own_label():
    assert labelled([2]).votes(torch.ones(1, 4)).tolist() == [[0, 0, 1]]


def test_a_cluster_outvotes_its_flipped_label():
    votes = labelled([1, 0, 0, 0, 0, 1, 1, 1, 1, 1], k=4).votes(torch.eye(2).repeat_interleave(5, 0))
    assert votes.tolist() == [[1, 0, 0], *[[0.75, 0.25, 0]] * 4, *[[0, 1, 0]] * 5]


@pytest.mark.parametrize("batch_size", [None, 16])
def test_the_loss_equals_its_three_terms(batch_size):
    settings = {"model.dropout": 0, "training.batch_size": batch_size, "unionnet_params.alpha": 0.3}
    with SUBJECT.built(NO_WARMUP | settings | {"unionnet_params.beta": 2}) as method:
        train, batch = method.task.train, next(iter(method.batches(0)))
        votes = plain_votes(method.infer(train.graph, train.nodes).hidden, train.labels, 10)[batch.ids]
        logits, prior = method(batch.graph, batch.nodes).logits, train.labels.bincount() / len(train)
        reweighted, corrected = (
            (votes[range(len(batch)), classes] * F.cross_entropy(logits, classes, reduction="none")).mean()
            for classes in (batch.labels, votes.argmax(1))
        )
        expected = 0.7 * reweighted + 0.3 * corrected + 2 * (prior * (prior / logits.softmax(1).mean(0)).log()).sum()
        gradients = torch.autograd.grad(expected, list(method.parameters()))
        torch.testing.assert_close(method.step(batch, 0), expected)
    torch.testing.assert_close([weight.grad for weight in method.parameters()], list(gradients))


@pytest.mark.parametrize("alpha", [0, 0.4, 1])
def test_unanimous_votes_give_cross_entropy(alpha):
    method = labelled([1] * 6, alpha=alpha, beta=0)
    (batch,) = method.batches(0)
    expected = F.cross_entropy(method(batch.graph, batch.nodes).logits, batch.labels)
    torch.testing.assert_close(method.step(batch, 0), expected)


def test_predicting_the_prior_adds_nothing():
    losses = []
    for beta in (0, 100):
        method = labelled([0, 0, 0, 1], beta=beta)
        method.net.output.weight.data.zero_()
        method.net.output.bias.data = torch.tensor([0.75, 0.25, 1e-30]).log()
        losses.append(method.step(*method.batches(0), 0).item())
    assert losses[0] == pytest.approx(losses[1], abs=1e-4)


def test_votes_ignore_dropout():
    targets = []
    for dropout in (0, 0.9):
        with SUBJECT.built(NO_WARMUP | {"model.dropout": dropout}) as method:
            method.train().batches(0)
        targets.append(method.targets)
    assert torch.equal(*targets)


@pytest.mark.parametrize("feat_norm", [True, False])
def test_length_matters_only_without_feat_norm(feat_norm):
    method, embeddings = labelled([0, 1, 2, 0, 1], feat_norm=feat_norm), torch.arange(15.0).view(5, 3).sin()
    stretched = embeddings * torch.tensor([[1], [8], [1], [1], [1]])
    assert torch.allclose(method.votes(embeddings), method.votes(stretched)) == feat_norm


@pytest.mark.parametrize("changes", [{}, {"training.mode": "inductive"}, {"training.batch_size": 16}])
def test_reusing_the_validation_pass_changes_nothing(changes, monkeypatch):
    changes |= {"training.sampler_params.num_neighbors": [-1, -1]}
    reused = SUBJECT.run(changes).log["epoch_log"]
    monkeypatch.setattr(UnionNET, "validated", lambda *_: None)
    repeated = SUBJECT.run(changes).log["epoch_log"]
    assert [e["train_loss"] for e in reused] == pytest.approx([e["train_loss"] for e in repeated], rel=1e-4)


def test_the_warm_up_is_standard_training():
    ours = SUBJECT.run({"unionnet_params": {"warmup_acc": 1, "warmup_epochs": 4}}).log
    theirs = Subject("standard").run().log
    same = [a["val_loss"] == b["val_loss"] for a, b in zip(ours["epoch_log"], theirs["epoch_log"], strict=True)]
    assert same == [True] * 4 + [False] * 4
    assert ours["notes"] == {"warmup_ended_at_epoch": 4}


def test_patience_waits_for_the_warm_up():
    settings = {"training.stopping": "patience", "training.patience": 1, "training.lr": 1e-9, "training.epochs": 20}
    settings["training.warmup_epochs"] = 0  # Otherwise a model that never begins to learn is never stopped.
    with SUBJECT.built(settings | {"unionnet_params": {"warmup_acc": 1, "warmup_epochs": 6}}) as method:
        assert fit(method).last_epoch == 6


@pytest.mark.parametrize("backbone", ["gat", "gatv2", "gin", "gps", "gcn_modified", "mlp"])
def test_every_backbone_gives_embeddings_to_vote_with(backbone):
    log = SUBJECT.run(NO_WARMUP | {"model.name": backbone, "training.epochs": 2}).log
    assert 0 < log["epoch_log"][1]["method"]["mean_label_weight"] < 1
