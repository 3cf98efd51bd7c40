import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from noisegraph.core.errors import InputError
from noisegraph.datasets import DatasetConfig, load


def csbm(**settings):
    return load(DatasetConfig(name="csbm", **settings))


@pytest.mark.parametrize("homophily", [0, 0.3, 1])
def test_the_graph_has_the_statistics_asked_for(homophily):
    graph = csbm(num_nodes=6000, num_classes=3, num_features=8, avg_degree=10, homophily=homophily, signal=3)
    source, target = graph.labels[graph.edge_index]
    assert len(source) / 6000 == pytest.approx(10, rel=0.01)
    blocks = np.bincount(3 * source + target, minlength=9).reshape(3, 3) / len(source) * 3
    assert blocks == pytest.approx(np.where(np.eye(3), homophily, (1 - homophily) / 2), abs=0.02)
    means = np.array([graph.features[graph.labels == label].mean(axis=0) for label in range(3)])
    assert np.linalg.norm(means, axis=1) == pytest.approx(3, abs=0.1)
    assert (graph.features - means[graph.labels]).std() == pytest.approx(1, abs=0.02)
    assert not graph.normalized
    assert np.mean(graph.labels[3:] == graph.labels[:-3]) == pytest.approx(1 / 3, abs=0.03)  # ids tell nothing


@given(st.integers(10, 50), st.integers(2, 10), st.floats(0, 9), st.floats(0, 1), st.integers(0, 99))
def test_any_graph_is_simple_undirected_and_balanced(nodes, classes, degree, homophily, seed):
    graph = csbm(num_nodes=nodes, num_classes=classes, avg_degree=degree, homophily=homophily, graph_seed=seed)
    edges = list(map(tuple, graph.edge_index.T))
    assert edges == sorted({(b, a) for a, b in edges if a != b})
    assert np.ptp(np.bincount(graph.labels, minlength=classes)) <= 1


def test_only_the_graph_seed_redraws_it():
    assert csbm().digest == csbm(split_seed=5, normalize=False).digest != csbm(graph_seed=1).digest
    assert np.array_equal(csbm().features, csbm(avg_degree=3, homophily=0.2).features)


def test_only_a_large_graph_is_cached(tmp_path, monkeypatch):
    csbm()
    assert not (tmp_path / "cache").exists()
    first = csbm(num_nodes=10_000)
    assert csbm(num_nodes=10_000, signal=0.5).digest != first.digest
    monkeypatch.delattr(np.random, "default_rng")
    assert np.array_equal(csbm(num_nodes=10_000).features, first.features)


def test_a_graph_beyond_memory_is_refused():
    with pytest.raises(InputError, match=r"GB.*dataset\.num_nodes"):
        csbm(num_nodes=10**9, num_features=10**5)


def test_a_container_s_memory_limit_counts(monkeypatch):
    monkeypatch.setattr("noisegraph.core.machine._cgroup_room", lambda root: [1000])
    with pytest.raises(InputError, match="Drawing this csbm graph takes"):
        load(DatasetConfig(name="csbm"))
