"""The settings of the GCN plans do what the paper's code does, as a plain dense implementation shows."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import ROOT, needs_data

from noisegraph.config import load_config
from noisegraph.config.document import read_document
from noisegraph.datasets import from_data
from noisegraph.runs.problem import make_problem
from noisegraph.sweep.executors.jobs import dataset_for
from noisegraph.training.loop import fit

PLANS = {name: read_document(ROOT / "studies" / f"gcn-{name}.yaml").content for name in ("citeseer", "cora")}
EXPERIMENT = PLANS["citeseer"]["experiment"]


def small_graph():
    """Word counts, an isolated node, an empty row, and self-loops on the first five nodes."""
    rng = np.random.default_rng(0)
    y = np.arange(90) % 3
    x = (rng.random((90, 200)) < 0.02 + 0.03 * (np.arange(200) % 3 == y[:, None])).astype(np.float32)
    x[7] = 0
    adjacency = np.triu(rng.random((90, 90)) < 0.02 + 0.03 * (y == y[:, None]), 1)
    adjacency = adjacency | adjacency.T | np.diag(np.arange(90) < 5)
    adjacency[-1] = adjacency[:, -1] = False
    masks = {f"{name}_mask": torch.arange(90) // 30 == part for part, name in enumerate(("train", "val", "test"))}
    data = SimpleNamespace(
        x=torch.tensor(x), edge_index=torch.tensor(np.array(adjacency.nonzero())), y=torch.tensor(y), **masks
    )
    return data, torch.tensor(adjacency).float()


def build(**overrides):
    data, adjacency = small_graph()
    (spec,) = load_config(EXPERIMENT, overrides, own_data=True)
    problem = make_problem(spec, 5001, from_data(data, spec.dataset), torch.device("cpu"))
    torch.manual_seed(0)
    method = spec.component("method").target(spec.params_of("method"), problem.task)
    a = adjacency + torch.eye(90)
    scale = a.sum(1).rsqrt()
    return method, data, scale[:, None] * a * scale, data.x / data.x.sum(1, keepdim=True).clamp(min=1)


@pytest.mark.parametrize(("overrides", "stops"), [({}, True), ({"training.stopping": "never"}, False)])
def test_training_follows_the_dense_reference(overrides, stops):
    method, data, a, x = build(**{"model.dropout": 0, "model.input_dropout": 0}, **overrides)
    weights = [weight.detach().clone().requires_grad_() for weight in method.parameters()]
    assert [weight.shape for weight in weights] == [(200, 16), (16, 3)]
    for weight in weights:
        assert 0.9 < weight.abs().max() / (6 / sum(weight.shape)) ** 0.5 <= 1

    def logits():
        return a @ (a @ x @ weights[0]).relu() @ weights[1]

    def loss(mask):
        return F.cross_entropy(logits()[mask], data.y[mask]) + 5e-4 * weights[0].square().sum() / 2

    optimizer, expected = torch.optim.Adam(weights, lr=0.01), []
    for epoch in range(200):
        optimizer.zero_grad()
        loss(data.train_mask).backward()
        optimizer.step()
        expected.append(loss(data.val_mask).item())
        if stops and epoch > 10 and expected[-1] > np.mean(expected[-11:-1]):
            break
    assert (len(expected) < 200) == stops

    losses = []
    fit(method, lambda epoch: losses.append(epoch.val_loss))
    assert losses == pytest.approx(expected, abs=2e-3)
    torch.testing.assert_close(method.infer(method.task.train.graph).logits, logits().detach(), atol=0.03, rtol=0)


def test_dropout_halves_the_nonzero_features_and_the_hidden_layer():
    method, _, a, x = build()
    first, second = (weight.detach() for weight in method.parameters())
    with torch.no_grad():
        method.train()
        ours = torch.stack([method(method.task.train.graph).logits for _ in range(400)])
        theirs = torch.stack([a @ F.dropout((a @ F.dropout(x) @ first).relu()) @ second for _ in range(400)])
    assert ours.var(0).mean().item() == pytest.approx(theirs.var(0).mean().item(), rel=0.08)
    assert (ours.mean(0) - theirs.mean(0)).abs().mean() < 0.1 * theirs.std(0).mean()


def test_both_plans_have_one_protocol():
    cora = PLANS["cora"]["experiment"]
    assert cora | {"dataset": cora["dataset"] | {"name": "citeseer"}} == EXPERIMENT


@needs_data("citeseer")
def test_citeseer_keeps_its_raw_self_loops_and_public_split():
    dataset = dataset_for(load_config(EXPERIMENT)[0])
    assert np.sum(dataset.edge_index[0] == dataset.edge_index[1]) == 124
    assert [len(part) for part in dataset.split] == [120, 500, 1000]
    assert set(dataset.features.sum(1).round(4).tolist()) == {0, 1}
