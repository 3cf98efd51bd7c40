"""The classic noise-robust losses, each on an example worked by hand."""

from math import log

import pytest
import torch
import torch.nn.functional as F

from noisegraph import InputError
from noisegraph.contract import Subject
from noisegraph.methods.common.loss_correction import anchor_rows

P = torch.tensor([[0.5, 0.25, 0.25], [0.8, 0.1, 0.1]])
Q = torch.tensor([[0.1, 0.1, 0.8], [0.25, 0.5, 0.25]])
LABELS = torch.tensor([0, 1])
PAIR = [[0.75, 0.25, 0], [0.25, 0.75, 0], [0, 0, 1]]  # Its inverse starts [[1.5, −0.5], [−0.5, 1.5]].
IDENTITY = torch.eye(3).tolist()


def loss(method, *inputs, **params):
    with Subject(method).built({f"{method}_params": params}) as built:
        if "transition" in params:
            built.prepare()
        return built.loss(*inputs)


@pytest.mark.parametrize(
    ("method", "params", "each"),
    [
        ("gce", {"q": 0.5}, [2 * (1 - 0.5**0.5), 2 * (1 - 0.1**0.5)]),
        ("sce", {}, [-0.1 * log(0.5) + 4 * 0.5, -0.1 * log(0.1) + 4 * 0.9]),
        ("apl", {}, [1 / 5 + 4 * 0.5, log(0.1) / log(0.008) + 4 * 0.9]),
        (
            "apl",
            {"gamma": 1, "passive": "mae", "alpha": 3},
            [3 * 0.5 / 3.5 + 2 * 0.5, 3 * 0.9 * log(0.1) / (0.2 * log(0.8) + 1.8 * log(0.1)) + 2 * 0.9],
        ),
        ("forward", {"transition": PAIR}, [-log(0.4375), -log(0.275)]),
        ("forward", {"transition": [[0, 1, 0], [0, 0, 1], [1, 0, 0]]}, [-log(0.25), -log(0.8)]),
        ("backward", {"transition": PAIR}, [-1.5 * log(0.5) + 0.5 * log(0.25), 0.5 * log(0.8) - 1.5 * log(0.1)]),
        ("s_model", {}, [log(3), log(3)]),  # Before `prepare`, every row of T is uniform.
    ],
)
def test_a_loss_equals_its_formula(method, params, each):
    assert loss(method, P.log(), LABELS, **params).item() == pytest.approx(sum(each) / 2, rel=1e-5)


def test_each_co_teacher_learns_from_the_label_that_the_other_fits_best():
    found = loss("coteaching", P.log(), Q.log(), LABELS, 10, forget_rate=0.5)
    assert found.item() == pytest.approx(-log(0.1) - log(0.1))


def test_jocor_keeps_the_smallest_joint_loss():
    divergence = 0.4 * log(5) + 0.15 * log(2.5) + 0.55 * log(3.2)
    other = torch.tensor([[0.1, 0.1, 0.8], [0.05, 0.05, 0.9]])
    found = loss("jocor", P.log(), other.log(), LABELS, 10, forget_rate=0.5, co_lambda=0.25)
    assert found.item() == pytest.approx(0.75 * -log(0.05) + 0.25 * divergence)


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("gce", {"q": 1e-7}),
        ("sce", {"alpha": 1, "beta": 0}),
        ("forward", {"transition": IDENTITY}),
        ("backward", {"transition": IDENTITY}),
        ("backward", {"transition": PAIR, "identity_mix": 1}),
    ],
)
def test_a_loss_reduces_to_cross_entropy(method, params):
    logits = torch.tensor([[3.0, -1, 0.5], [20, -4, 1]], requires_grad=True)
    found, plain = loss(method, logits, LABELS, **params), F.cross_entropy(logits, LABELS)
    torch.testing.assert_close(
        *((value, torch.autograd.grad(value, logits)) for value in (found, plain)), atol=1e-4, rtol=0
    )


@pytest.mark.parametrize(
    ("method", "epoch", "params"),
    [("coteaching", 0, {}), ("coteaching", 50, {"forget_rate": 0}), ("jocor", 50, {"forget_rate": 0, "co_lambda": 0})],
)
def test_two_networks_reduce_to_two_cross_entropies(method, epoch, params):
    plain = F.nll_loss(P.log(), LABELS) + F.nll_loss(Q.log(), LABELS)
    torch.testing.assert_close(loss(method, P.log(), Q.log(), LABELS, epoch, **params), plain)


def test_the_s_model_starts_from_the_confusions_and_is_cross_entropy_without_any():
    with Subject("s_model").built({"noise.type": "flip", "noise.rate": 0.3}) as method:
        method.prepare()
    start = method.channel.detach().softmax(1)
    assert start.roll(-1, 1).trace() > start.roll(1, 1).trace()
    method.channel.data = 50 * torch.eye(3)
    torch.testing.assert_close(method.loss(P.log(), LABELS), F.nll_loss(P.log(), LABELS))


def test_the_backward_loss_is_unbiased():
    transition = [[0.6, 0.3, 0.1], [0, 0.8, 0.2], [0.1, 0.1, 0.8]]
    each = [loss("backward", P[:1].log(), torch.tensor([label]), transition=transition) for label in range(3)]
    torch.testing.assert_close(torch.tensor(transition) @ torch.stack(each), -P[0].log())


def test_anchors_recover_the_transition_despite_an_outlier():
    transition = torch.tensor(PAIR)
    probabilities = torch.cat([transition.repeat(33, 1), torch.tensor([[1.0, 0, 0]])])
    torch.testing.assert_close(anchor_rows(probabilities, 0.97), transition)


@pytest.mark.parametrize(("rows", "message"), [([[0.5, 0.2], [0, 1]], "sum to 1"), ([[1, 0], [0, 1]], "3 classes")])
def test_a_wrong_transition_matrix_is_refused(rows, message):
    with pytest.raises(InputError, match=message):
        Subject("forward").run({"forward_params.transition": rows})
