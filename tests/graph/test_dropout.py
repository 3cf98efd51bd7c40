"""Our dropout answers to PyTorch's generator, and to its settings, as `nn.Dropout` does."""

import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from noisegraph.graph.dense import Dropout

ONES = torch.ones(300, 200)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_differentiates_the_mask_that_it_used(reentrant):
    x = ONES.clone().requires_grad_()
    out = checkpoint(Dropout(0.5), x, use_reentrant=reentrant)
    out.sum().backward()
    assert torch.equal(x.grad, out)


def test_deep_copies_draw_their_own_masks():
    first = Dropout(0.5)
    second = copy.deepcopy(first)
    assert (first(ONES) == second(ONES)).float().mean() == pytest.approx(0.5, abs=0.01)


def test_a_seed_repeats_a_mask():
    dropout, masks = Dropout(0.5), []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        masks.append(dropout(ONES))
    assert torch.equal(masks[0], masks[1])
    assert not torch.equal(masks[0], masks[2])


@pytest.mark.parametrize("built", [0, 0.5])
@pytest.mark.parametrize("p", [0, 1e-7, 0.2, 0.95, 1])
def test_a_new_rate_takes_effect(built, p):
    dropout = Dropout(built)
    assert isinstance(dropout, nn.Dropout)
    dropout.p = p
    assert (dropout(ONES) == 0).float().mean() == pytest.approx(p, abs=0.01)


def test_a_rate_out_of_range_is_refused():
    dropout = Dropout(0.5)
    dropout.p = 1.5
    with pytest.raises(ValueError, match="between 0 and 1"):
        dropout(ONES)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("inplace", [False, True])
def test_kept_entries_have_pytorchs_value_and_dtype(dtype, inplace):
    dropout, x = Dropout(0.3), ONES.to(dtype, copy=True)
    dropout.inplace = inplace
    out = dropout(x)
    assert (out is x) == inplace
    assert_close(out.unique(), nn.Dropout(0.3)(ONES.to(dtype)).unique(), rtol=1e-12, atol=0)
