import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from noisegraph.contract import Subject
from noisegraph.core.errors import InputError
from noisegraph.training.loop import fit, train_epoch

SUBJECT = Subject("gcod", settings={"gcod_params.batch_size": 32})
FULL = {"gcod_params.full_batch": True, "model.dropout": 0, "gcod_params.uncertainty_lr": 0.1}


def test_training_equals_a_plain_version():
    """One-hot matrices, a loop over classes, autograd for u, and PyTorch's own Adam."""
    with SUBJECT.built(FULL | {"gcod_params.momentum": 0.3, "gcod_params.temperature": 2}) as method:
        train, net = method.task.train, method.task.backbone()
        net.load_state_dict(method.net.state_dict())
        u, y = method.u.clone().requires_grad_(), F.one_hot(train.labels).float()
        optimizers = [torch.optim.Adam(net.parameters(), 0.05, weight_decay=5e-4), torch.optim.Adam([u], 0.1)]
        memory, centroids, a = F.normalize(net(train.graph).hidden[train.nodes]).detach(), torch.zeros(3, 16), 0.1
        method.prepare()
        for epoch in range(5):
            output = net(train.graph)[train.nodes]
            z, wrong = output.logits, (output.logits.argmax(1) != train.labels).float()
            rho = 0.9 if epoch else 0.5
            a = rho * a + (1 - rho) * (1 - float(wrong.mean()))
            for c in range(3):
                rows = (train.labels == c).nonzero()[:, 0]
                # Many u tie up to rounding, so the method's own decide the order.
                mean = memory[rows[method.u[rows].argsort(stable=True)[: len(rows) // 2]]].mean(0)
                centroids[c] = F.normalize(0.3 * centroids[c] + 0.7 * F.normalize(mean, dim=0), dim=0)
            memory = F.normalize(output.hidden).detach()
            similarity = memory @ centroids.T
            ranked = similarity.sort(descending=True).values
            k = torch.where((ranked[:, 0] - ranked[:, 1] > 1 / 3)[:, None], F.one_hot(similarity.argmax(1), 3), y)
            weights = k * (similarity > 0) * (similarity + 1 / 3).clamp(max=1)
            l1 = -(weights * (z.softmax(1) + a * u.detach()[:, None] * y).clamp(1e-4, 1).log()).sum(1).mean()
            l2 = ((u - wrong) ** 2 + wrong).mean()
            q = F.normalize(1 / u.detach().clamp(min=1e-8), p=1, dim=0)
            l3 = min(a, 0.3) * F.kl_div(((z * y).sum(1) / 2).log_softmax(0), q, reduction="batchmean") * (epoch >= 2)
            (l1 + l2 + l3).backward()
            for parameters in (net.parameters(), [u]):
                torch.nn.utils.clip_grad_norm_(parameters, 1)

            assert train_epoch(method, epoch) == pytest.approx((l1 + l2 + l3).item(), rel=1e-4)
            method.validated(method.infer(train.graph, train.nodes), None)
            for ours, plain in zip([*method.net.parameters(), method.u], [*net.parameters(), u], strict=True):
                assert plain.grad.any()  # Even in the first epoch.
                assert_close(ours.grad, plain.grad, atol=1e-4, rtol=1e-3)
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()


def test_u_tends_to_one_where_the_model_disagrees_and_to_zero_elsewhere():
    with SUBJECT.built(FULL) as method:
        train = method.task.train
        for _ in range(150):
            method.update_uncertainty(torch.eye(3)[[0] * len(train)], train)
    assert_close(method.u, (train.labels != 0).float(), atol=0.01, rtol=0)


@pytest.mark.parametrize(("mode", "target", "weight"), [("correction", 2, 1), ("discount", 0, 0)])
def test_a_node_on_another_centroid_is_corrected_or_discounted(mode, target, weight):
    with SUBJECT.built({"gcod_params.similarity_mode": mode}) as method:
        method.centroids.copy_(torch.eye(3, 16))
        found = method.targets(method.centroids[2:], torch.tensor([0]))
    assert [part.item() for part in found] == [target, weight]


def test_the_divergence_of_a_single_node_is_zero():
    with SUBJECT.built() as method:
        assert method.divergence(torch.tensor([[1.0, 2, 3]]), torch.tensor([1]), torch.tensor([0.4])) == 0


def test_it_samples_by_default_and_covers_each_label_once():
    with SUBJECT.built() as method:
        method.prepare()
        batches = list(method.batches(0))
    assert [len(batch) for batch in batches] == [32, 16]
    assert all(batch.graph.origin for batch in batches)
    assert sorted(torch.cat([batch.ids for batch in batches]).tolist()) == list(range(48))


@pytest.mark.parametrize("sampler", ["neighbor", "graphsaint", "random_node"])
def test_the_shared_samplers_train_u(sampler):
    settings = {"training.batch_size": 16, "training.sampler": sampler, "training.sampler_params.num_steps": 4}
    with SUBJECT.built(settings | {"training.epochs": 2}) as method:
        fit(method)
    assert method.u.max() > 1e-4


@pytest.mark.parametrize("name", ["gin", "gat", "gatv2", "gps", "gcn_modified", "mlp"])
def test_every_backbone_trains(name):
    assert SUBJECT.run({"model.name": name, "training.epochs": 3}).log["best_epoch"] is not None


def test_doubtful_settings_are_reported():
    with pytest.raises(InputError, match="full_batch"):
        SUBJECT.spec({"gcod_params.full_batch": True, "training.batch_size": 8})
    assert "gcod_params.num_neighbors" in SUBJECT.spec({"model.n_layers": 3}).warnings[0]
    assert not SUBJECT.spec({"model.n_layers": 3, "gcod_params.full_batch": True}).warnings
