"""What a task builds for a method works with the rest of PyTorch."""

import copy
import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.optim import lr_scheduler as schedulers
from torch.testing import assert_close

from noisegraph.backbones.network import Output
from noisegraph.contract import Subject
from noisegraph.core.errors import InputError
from noisegraph.training.optim import descend


def chained(optimizer):
    return [schedulers.ConstantLR(optimizer, total_iters=2), schedulers.ExponentialLR(optimizer, 0.8)]


ARGUMENTS = {
    "ChainedScheduler": None,
    "ConstantLR": {},
    "CosineAnnealingLR": {"T_max": 4},
    "CosineAnnealingWarmRestarts": {"T_0": 3},
    "CyclicLR": {"base_lr": 0.01, "max_lr": 0.1, "step_size_up": 2},
    "ExponentialLR": {"gamma": 0.7},
    "LambdaLR": {"lr_lambda": lambda epoch: 1 / (1 + epoch)},
    "LinearLR": {},
    "MultiStepLR": {"milestones": [2]},
    "MultiplicativeLR": {"lr_lambda": lambda epoch: 0.7},
    "OneCycleLR": {"max_lr": 0.1, "total_steps": 9},
    "PolynomialLR": {},
    "ReduceLROnPlateau": {"patience": 1},
    "SequentialLR": None,
    "StepLR": {"step_size": 2},
}


@pytest.fixture
def task():
    with Subject("standard").built() as method:
        yield method.task


def weights():
    return [torch.arange(3.0).requires_grad_(), torch.ones(2, 2, requires_grad=True)]


def step(optimizer):
    descend(sum(p.sin().sum() for group in optimizer.param_groups for p in group["params"]), optimizer)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ARGUMENTS)
def test_every_scheduler_steers_it_as_it_steers_pytorchs_adam(name, task):
    finals = []
    for make in (task.optimizer, torch.optim.Adam):
        first, second = weights()
        optimizer = make([{"params": [first]}, {"params": [second], "lr": 0.2}], lr=0.05, weight_decay=0.01)
        if name == "ChainedScheduler":
            scheduler = schedulers.ChainedScheduler(chained(optimizer))
        elif name == "SequentialLR":
            scheduler = schedulers.SequentialLR(optimizer, chained(optimizer), [2])
        else:
            scheduler = getattr(schedulers, name)(optimizer, **ARGUMENTS[name])
        for _ in range(6):
            step(optimizer)
            scheduler.step(*[1.0] * ("metrics" in inspect.signature(scheduler.step).parameters))
        finals.append((first, second))
    assert_close(*finals)


def test_its_state_passes_to_pytorchs_adam_and_back_and_to_copies(task):
    ours = task.optimizer(weights(), betas=(0.8, 0.9), amsgrad=True)
    step(ours)
    others = [copy.deepcopy(ours), pickle.loads(pickle.dumps(ours))]
    for make in (torch.optim.Adam, task.optimizer):
        other = make([p.detach().clone().requires_grad_() for p in ours.parameters])
        other.load_state_dict(copy.deepcopy(others[-1].state_dict()))
        others.append(other)
    for optimizer in (ours, *others):
        step(optimizer)
        assert_close(optimizer.param_groups[0]["params"], ours.parameters)


def test_it_takes_a_closure_a_new_group_a_hook_and_a_new_rate(task):
    (first, second), steps = weights(), []
    optimizer = task.optimizer([first], weight_decay=0)
    optimizer.add_param_group({"params": second})
    optimizer.register_step_post_hook(lambda *_: steps.append(1))
    optimizer.lr = 0.5
    assert optimizer.step(lambda: second.sum().backward() or 7) == 7
    assert_close(second, torch.full((2, 2), 0.5))
    optimizer.zero_grad(set_to_none=False)
    assert steps == [1]
    assert not second.grad.any()


def test_it_does_not_import_the_compiler():
    script = """
import sys, torch
from noisegraph.training.optim import Adam, descend
weight = torch.ones(2, requires_grad=True)
optimizer = Adam([weight], 0.1)
scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1)
descend(weight.sum(), optimizer)
scheduler.step()
optimizer.load_state_dict(optimizer.state_dict())
assert "torch._dynamo" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hiden_channels": 3}, "'hiden_channels'.*Did you mean 'hidden_channels'"),
        ({"dropout": 5}, "dropout=5.*less than 1"),
        ({"n_layers": 0}, "n_layers=0"),
        ({"normalization": "instance"}, "normalization='instance'.*'layer'"),
        ({"name": "gcnn"}, "gcn"),
        ({"name": "gatv2", "heads": 3}, "multiple of model.heads"),
        ({"jk": True}, "none, cat or max"),
        ({"out_dim": 0}, "out_dim=0"),
    ],
)
def test_a_backbone_refuses_what_a_config_would(changes, message, task):
    with pytest.raises(InputError, match=message):
        task.backbone(**changes)


def test_a_backbone_reads_values_as_a_config_does(task):
    net = task.backbone(normalization="BatchNorm", hidden_channels=np.int64(5))
    assert isinstance(net.layers[0].norm, torch.nn.BatchNorm1d)
    assert net.hidden_dim == 5


@pytest.mark.parametrize("name", ["standard", "nrgnn", "rtgnn"])
def test_a_deep_copy_of_a_method_predicts_the_same(name):
    with Subject(name).built() as method:
        train = method.task.train
        method.prepare()
        method.step(train, 0)
        assert_close(copy.deepcopy(method).infer(train.graph).logits, method.infer(train.graph).logits)


def test_a_network_that_edits_its_batches_gets_fresh_ones_in_each_evaluation():
    def net(graph, nodes):
        x, index = graph.x.mul_(2), graph.edge_index
        index[:] = index.flip(0)
        return Output((graph.adjacency() @ x + x)[nodes], x[nodes])

    with Subject("standard").built({"training.batch_size": 16}) as method:
        val = method.task.val
        first, second = (method.task.infer(net, val.graph, val.nodes).logits for _ in range(2))
    assert_close(first, second)
