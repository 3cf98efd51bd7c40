"""Ordinary PyTorch on every setting of every backbone, where the twins of the random sequences do not reach."""

import copy
import pickle

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import prune
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from noisegraph.backbones.layers import Linear
from noisegraph.graph import Graph

FEW = torch.tensor([41, 0, 7])


def gradients(net, loss):
    net.zero_grad()
    loss.backward()
    return {name: parameter.grad for name, parameter in net.named_parameters()}


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_changes_no_gradient(model, reentrant, build, make_graph):
    net, graph = build(model, dropout=0.3), make_graph()

    def loss(one):
        return one * net(graph, FEW).logits.square().sum()

    one = torch.ones((), requires_grad=True)
    torch.manual_seed(1)
    plain = gradients(net, loss(one))
    torch.manual_seed(1)
    assert_close(gradients(net, checkpoint(loss, one, use_reentrant=reentrant)), plain)


@pytest.mark.filterwarnings("ignore:Full backward hook")
def test_every_module_calls_its_hooks_once_and_they_change_nothing(model, build, make_graph):
    net, graph, calls = build(model), make_graph(filled=0.08), []
    plain = gradients(net, net(graph, FEW).logits.square().sum())
    parts = {name: part for name, part in net.named_modules() if not isinstance(part, nn.ModuleList)}
    for name, part in parts.items():
        part.register_forward_hook(lambda *_, name=name: calls.append(("forward", name)))
        if name and list(part.parameters()):
            part.register_full_backward_hook(lambda *_, name=name: calls.append(("backward", name)))
    assert_close(gradients(net, net(graph, FEW).logits.square().sum()), plain)
    # Attention over all nodes applies its dropout inside the kernel, as `nn.MultiheadAttention` does.
    called = [name for name in parts if not name.endswith("attention.dropout")]
    expected = [("forward", name) for name in called]
    expected += [("backward", name) for name in called if name and list(parts[name].parameters())]
    assert sorted(calls) == sorted(expected)


def test_pruning_follows_the_updated_weights(model, build, make_graph):
    """`torch.nn.utils.prune` works through a hook that computes the weight before each call."""
    net, graph = build(model).eval(), make_graph()
    parts = [part for part in net.modules() if isinstance(part, Linear) or "weight" in part._parameters]
    for part in parts:
        prune.l1_unstructured(part, "weight", 0.3)
        part.weight_orig.data *= 2
    hooked = net(graph, FEW).logits
    for part in parts:
        prune.remove(part, "weight")
    assert_close(hooked, net(graph, FEW).logits)


def test_a_rate_set_on_every_dropout_acts_as_if_it_had_been_built_in(model, build, make_graph):
    net, graph, seen = build(model), make_graph(), []
    for part in net.modules():
        if isinstance(part, nn.Dropout):
            part.p = 0.4
    for twin, on in ((copy.deepcopy(net), graph), (net, graph.with_features(graph.features))):
        torch.manual_seed(1)
        twin.train()(on)
        with torch.no_grad():
            twin.eval()(on)
        seen.append(twin.train()(on).logits)
    assert_close(*seen)
    assert not torch.allclose(seen[0], build(model)(graph).logits)


@pytest.mark.parametrize("filled", [1, 0.08], ids=["dense", "sparse"])
def test_autocast_gives_nearly_the_same_and_leaves_no_trace(model, filled, build, make_graph):
    def run(graph):
        weight = torch.linspace(0.5, 1.5, len(graph.edges)).requires_grad_()
        return net(graph, FEW).logits + net(graph.with_weights(weight), FEW).logits

    net, made = build(model).float().eval(), make_graph(filled=filled)
    graph, fresh = (Graph.build(made.x.float(), made.edge_index) for _ in range(2))
    with torch.autocast("cpu"):
        rough = run(graph)
    of_rough, exact = gradients(net, rough.float().sum()), run(fresh)
    assert torch.equal(run(graph), exact)
    assert_close(rough.float(), exact, rtol=0.1, atol=0.15)
    of_exact = gradients(net, exact.sum())
    flat = [torch.cat([part.flatten() for part in side.values() if part is not None]) for side in (of_rough, of_exact)]
    assert torch.cosine_similarity(*flat, dim=0) > 0.95


def test_autocast_reaches_products_that_are_large_enough_for_a_kernel_of_their_own():
    torch.manual_seed(0)
    linear, x = Linear(300, 90, bias=False), torch.randn(700, 300, requires_grad=True)
    with torch.autocast("cpu"):
        ours, plain = linear(x), x @ linear.weight
    assert_close(ours, plain)
    assert_close(*(torch.autograd.grad(out.sum(), x) for out in (ours, plain)))


@pytest.mark.parametrize("filled", [1, 0.08], ids=["dense", "sparse"])
@pytest.mark.parametrize("batch", [False, True])
def test_the_graphs_own_features_can_be_differentiated_and_edited(model, filled, batch, build, make_graph):
    net, graph = build(model).eval(), make_graph(filled=filled)
    graph = graph.induced(np.arange(50)) if batch else graph
    net(graph, FEW)
    x = graph.x.clone().requires_grad_()
    net(graph.with_features(x), FEW).logits.sum().backward()
    graph.x.requires_grad_()
    net(graph, FEW).logits.sum().backward()
    assert_close(graph.x.grad, x.grad)
    graph.x.requires_grad_(False).mul_(2)
    assert_close(net(graph, FEW).logits, net(graph.with_features(2 * x), FEW).logits)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda graph: pickle.loads(pickle.dumps(graph))])
def test_a_copy_of_a_graph_is_its_owners_to_edit(clone, build, make_graph):
    net, graph = build({"name": "gcn"}), make_graph()
    before, copied = net(graph, FEW).logits, clone(graph)
    assert_close(net(copied, FEW).logits, before)
    copied.x.numpy()[:] *= 2
    copied.edge_index.numpy()[:] = graph.edge_index.flip(0).numpy()
    expected = graph.with_features(2 * graph.x).with_edges(graph.edge_index.flip(0))
    assert_close(net(copied, FEW).logits, net(expected, FEW).logits)
    assert_close(net(graph, FEW).logits, before)


def test_a_plug_in_backbone_sees_the_present_weights(make_graph):
    graph = make_graph()
    weight = nn.Parameter(torch.ones(len(graph.edges), dtype=torch.float64))
    weighted = graph.with_weights(weight)
    for _ in range(2):
        (weighted.normalized() @ weighted.x).square().sum().backward()
        weight.data -= 0.01 * weight.grad
        assert_close(weighted.normalized().values, graph.with_weights(weight.detach().clone()).normalized().values)


def test_an_edit_of_the_normalised_adjacency_reaches_no_later_pass(build, make_graph):
    net, graph = build({"name": "gcn"}), make_graph(filled=0.08)
    before = net(graph).logits
    graph.normalized().values.zero_()
    assert_close(net(graph).logits, before)


def test_a_module_with_a_train_method_of_its_own_is_told_the_mode(build):
    class AlwaysOn(nn.Dropout):
        def train(self, mode=True):
            return super().train(True)

    net = build({"name": "gcn"})
    assert not any(part.training for part in net.eval().modules())
    net.layers[0].dropout = AlwaysOn()
    assert [part for part in net.eval().modules() if part.training] == [net.layers[0].dropout]


def test_edges_edited_out_of_range_and_features_of_another_size_are_refused(build, make_graph):
    graph = make_graph()
    edited = graph.with_edges(graph.edge_index.clone())
    edited.edge_index[0, 0] = graph.num_nodes
    with pytest.raises(ValueError, match="node ids from 0 to 59"):
        build({"name": "gcn"})(edited)
    with pytest.raises(ValueError, match="a row for each of 60 nodes"):
        graph.with_features(graph.x.repeat(2, 1))


def test_a_pass_through_one_dtype_leaves_nothing_for_the_next(build, make_graph):
    net, graph = build({"name": "gcn"}).float(), make_graph(filled=0.08)
    batch = graph.induced(np.arange(50))
    net(graph)
    with torch.no_grad():
        net.eval()(graph), net(batch)
        fresh = copy.deepcopy(net.double())
        assert_close(net(batch).logits, fresh(batch).logits, rtol=0, atol=0)
    assert_close(net.train()(graph).logits, fresh(graph).logits, rtol=0, atol=0)
