import numpy as np
from cleanlab.count import compute_confident_joint
from hypothesis import given
from hypothesis import strategies as st

from noisegraph.methods.graphcleaner.transition import confident_joint, estimate_transition


@given(st.integers(0, 2**31), st.integers(2, 6))
def test_the_joint_equals_cleanlabs_up_to_ties_in_rounding(seed, classes):
    rng = np.random.default_rng(seed)
    labels, probabilities = np.arange(200) % classes, rng.dirichlet(np.ones(classes), 200)
    joint, counts = confident_joint(probabilities, labels), np.bincount(labels)
    raw = compute_confident_joint(labels, probabilities, calibrate=False)
    errors = joint - raw / raw.sum(1, keepdims=True) * counts[:, None]
    assert np.array_equal(joint.sum(1), counts)
    # Largest remainders: moving a unit within a row brings it no closer.
    assert np.ptp(errors, axis=1).max() <= 1 + 1e-9


def test_a_sure_model_reveals_the_transition():
    truth, labels = np.repeat([0, 1, 2], 10), np.repeat([0, 1, 2], [7, 13, 10])
    expected = [[0.7, 0.3, 0], [0, 1, 0], [0, 0, 1]]
    np.testing.assert_allclose(estimate_transition(np.eye(3)[truth], labels), expected)


@given(st.integers(0, 2**31), st.integers(1, 12))
def test_rows_sum_to_one_or_are_zero_even_with_absent_classes(seed, count):
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=count)
    transition = estimate_transition(rng.dirichlet(np.ones(5), count), labels)
    np.testing.assert_allclose(transition.sum(1), transition.any(1))
    assert transition.any()
    assert not transition[:, 4].any()
