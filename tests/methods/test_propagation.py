import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from noisegraph.graph import Graph
from noisegraph.methods.common.adjacency import binary_adjacency
from noisegraph.methods.erase import diffuse
from noisegraph.methods.gnn_cleaner.propagation import propagate_labels
from noisegraph.methods.graphcleaner import walks
from noisegraph.methods.graphcleaner.walks import from_others, return_weights

seeds = st.integers(0, 2**31)


def awkward(seed, count=14, edges=24, directed=True):
    """A graph with a triangle, a loop, a repeated edge and an isolated last node, and its 0/1 matrix."""
    rng = np.random.default_rng(seed)
    index = np.hstack([[[0, 1, 2, 3, 0], [1, 2, 0, 3, 1]], rng.integers(count - 1, size=(2, edges))])
    index = index if directed else np.hstack([index, index[::-1]])
    dense = torch.zeros(count, count, dtype=torch.float64)
    dense[index[0], index[1]] = 1
    return Graph.build(rng.normal(size=(count, 3)), index), dense


@given(seeds, st.integers(0, 4))
def test_diffusion_equals_the_dense_form(seed, rounds):
    graph, dense = awkward(seed)
    expected = graph.x
    for _ in range(rounds):
        expected = 0.7 * expected + 0.3 * dense / dense.sum(1, keepdim=True).clamp(min=1) @ expected
    assert_close(diffuse(graph, graph.x, 0.7, rounds), expected)


@given(seeds, st.integers(1, 20), st.booleans(), st.sampled_from([0, 12]))
def test_spreading_equals_the_dense_form(seed, rounds, directed, decades):
    """With weights over twelve decades, some rows' sums fall below the floor."""
    rng, (graph, _) = np.random.default_rng(seed), awkward(seed, directed=directed)
    pattern = binary_adjacency(graph)
    matrix = pattern.with_values(
        torch.tensor(rng.random(len(pattern.values)) * 0.1 ** (decades * rng.random(len(pattern.values))))
    )
    sources, labels = torch.tensor(rng.choice(13, 4, replace=False)), torch.tensor([0, 2, 2, 1])
    expected = torch.zeros(14, 4, dtype=torch.float64)
    expected[sources, labels] = 1
    one_hot = expected[sources]
    for _ in range(rounds):
        expected = matrix.to_dense() @ expected
        expected /= expected.sum(1, keepdim=True).clamp(min=1e-8)
        expected[sources] = one_hot

    q = propagate_labels(matrix, sources, labels, 4, rounds, torch.arange(14))
    assert_close(q, expected)
    assert torch.equal(q[sources], one_hot)
    assert not q[13].any()
    if not decades:
        assert_close(q.sum(1), q.any(1).double())


@pytest.mark.parametrize("hops", range(1, 7))
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(("count", "step"), [(14, 1), (200, 1), (200, 7)])
@pytest.mark.parametrize("dense_node", [0, 0.05, 99], ids=["dense", "mixed", "sparse"])
def test_powers_without_their_diagonal_equal_dense_ones(monkeypatch, hops, directed, count, step, dense_node):
    for name, value in {"_WALKS_AT_ONCE": 5000, "_DENSE_ENTRY": 0, "_DENSE_NODE": dense_node}.items():
        monkeypatch.setattr(walks, name, value)
    graph, dense = awkward(hops, count, 2 * count, directed)
    left, right = (sums.rsqrt().nan_to_num(posinf=0) for sums in (dense.sum(1), dense.sum(0)))
    powers = [
        torch.matrix_power(left[:, None] * dense * right, h).clone().fill_diagonal_(0) for h in range(1, hops + 1)
    ]
    nodes = torch.arange(0, count, step).flip(0)
    expected = torch.stack([power @ graph.x for power in powers], dim=2)[nodes]
    assert_close(from_others(graph, nodes, graph.x, return_weights(graph, nodes, hops)), expected)
