import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from support import vectors

from noisegraph import InputError, oversmoothing
from noisegraph.metrics.classification import binary_roc_auc, classification_scores, noise_subsets, roc_auc

seeds = st.integers(0, 10**6)


def scores(predictions, labels, num_classes, keys):
    predictions = np.array(predictions, dtype=int)
    found = classification_scores(predictions, np.eye(num_classes)[predictions], np.array(labels, dtype=int))
    return {key: found[key] for key in keys}


@pytest.mark.parametrize("case", vectors("metrics", "classification"))
def test_classification(case):
    found = scores(case["predictions"], case["labels"], case["num_classes"], case["expected"])
    assert found == pytest.approx(case["expected"], abs=1e-6)


@pytest.mark.parametrize("case", vectors("metrics", "roc_auc"))
def test_roc_auc(case):
    found = roc_auc(np.array(case["probabilities"]), np.array(case["labels"]))
    assert found == pytest.approx(case["expected"]["roc_auc"], abs=1e-6)


@pytest.mark.parametrize("case", vectors("metrics", "noise_split"))
def test_noise_subsets(case):
    predictions, clean, noisy = (
        np.array(case[k])[case["nodes"]] for k in ("predictions", "clean_labels", "noisy_labels")
    )
    subsets = noise_subsets(clean, noisy)
    assert subsets.keys() == case["expected"].keys()
    for name, (rows, labels) in subsets.items():
        expected = case["expected"][name]
        assert scores(predictions[rows], labels, case["num_classes"], expected) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("case", vectors("metrics", "oversmoothing"))
def test_oversmoothing(case):
    found = oversmoothing(np.float32(case["embeddings"]), case["edge_index"], case["nodes"])
    for key, expected in case["expected"].items():
        assert found[key] == (None if expected is None else pytest.approx(expected, abs=1e-4 + 1e-4 * abs(expected)))


@given(seeds, st.integers(2, 6))
def test_scores_equal_scikit_learn(seed, num_classes):
    rng = np.random.default_rng(seed)
    labels = np.concatenate([np.arange(num_classes), rng.integers(num_classes, size=30)])
    weights = rng.integers(1, 4, size=(len(labels), num_classes))  # Few distinct values, so many ties.
    probabilities = weights / weights.sum(1, keepdims=True)
    predictions, binary = probabilities.argmax(1), num_classes == 2
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        labels, predictions, average="macro", zero_division=0
    )
    assert classification_scores(predictions, probabilities, labels) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(labels, predictions),
            "precision": precision,
            "recall": recall,
            "f1": f1,
            "roc_auc": metrics.roc_auc_score(
                labels, probabilities[:, 1] if binary else probabilities, multi_class="ovr"
            ),
            "average_precision": metrics.average_precision_score(labels, probabilities[:, 1]) if binary else None,
        }
    )


@given(seeds, st.sampled_from([12, 150]))
def test_oversmoothing_equals_its_definition(seed, n):
    rng = np.random.default_rng(seed)
    x, ring = rng.normal(size=(n, 5)), np.arange(n)
    i, j = edges = np.hstack([rng.integers(n, size=(2, 3 * n)), [ring, np.roll(ring, 1)]])  # Loops and repeats too.
    adjacency = np.zeros((n, n))
    np.add.at(adjacency, (i, j), 1)
    u = np.maximum(np.abs(np.linalg.eigh(adjacency + adjacency.T)[1][:, -1]), 1e-4)
    sigma, stretched = np.linalg.svd(x, compute_uv=False), x / (u / u.max())[:, None]
    unit, share = x / np.linalg.norm(x, axis=1, keepdims=True), sigma / sigma.sum()
    assert oversmoothing(torch.tensor(x), torch.tensor(edges)) == pytest.approx(
        {
            "NumRank": (sigma**2).sum() / sigma[0] ** 2,
            "Erank": np.exp(-(share * np.log(share)).sum()),
            "EDir": ((x[i] - x[j]) ** 2).sum() / 2,
            "EDir_traditional": ((stretched[i] - stretched[j]) ** 2).sum(),
            "EProj": ((x - np.outer(u, u @ x) / (u @ u)) ** 2).sum(),
            "MAD": (1 - (unit[i] * unit[j]).sum(1)).mean(),
        },
        rel=1e-6,
    )


@given(seeds)
def test_binary_roc_auc_equals_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    ranks, positive = rng.integers(5, size=30), rng.permutation(30) < rng.integers(1, 30)
    assert binary_roc_auc(ranks, positive) == pytest.approx(metrics.roc_auc_score(positive, ranks))
    assert binary_roc_auc(ranks, ranks < 0) is binary_roc_auc(ranks, ranks >= 0) is None


def test_each_listed_edge_counts_once_be_it_a_repeat_a_loop_or_at_a_row_of_zeros():
    found = oversmoothing([[3, 0], [0, 4], [0, 0]], [[0, 0, 1, 0, 2, 1], [1, 1, 0, 0, 2, 2]])
    assert (found["EDir"], found["MAD"]) == pytest.approx(((3 * 25 + 16) / 2, 5 / 6))


@given(seeds)
def test_collapsed_embeddings_measure_zero_and_never_less(seed):
    rng = np.random.default_rng(seed)
    found = oversmoothing(np.tile(rng.normal(size=5), (40, 1)), rng.integers(40, size=(2, 200)))
    assert 0 <= found["EDir"] < 1e-9
    assert 0 <= found["MAD"] < 1e-12


def test_a_mask_selects_like_ids():
    x, edges = np.random.default_rng(0).normal(size=(4, 3)), [[0, 1, 3], [1, 3, 2]]
    assert oversmoothing(x, edges, [True, True, False, True]) == oversmoothing(x, edges, [3, 0, 1])


def test_embeddings_that_are_not_finite_give_nothing():
    assert set(oversmoothing([[np.nan], [1]], [[0], [1]]).values()) == {None}


@pytest.mark.parametrize(("edges", "nodes"), [([[0], [7]], None), ([[0, 1, 1]], None), ([[0], [1]], [9])])
def test_ids_outside_the_graph_are_refused(edges, nodes):
    with pytest.raises(InputError, match="from 0 to 1"):
        oversmoothing(np.ones((2, 2)), edges, nodes)


@pytest.mark.parametrize(("edges", "nodes"), [([[0.5], [1]], None), ([[0], [1]], [0.5, 1])])
def test_fractions_are_not_rounded_to_node_ids(edges, nodes):
    with pytest.raises(InputError, match="ids"):
        oversmoothing(torch.ones(2, 2, dtype=torch.bfloat16), edges, nodes)
