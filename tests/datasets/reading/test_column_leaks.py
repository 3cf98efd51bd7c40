"""The distance of a column from a copy of the label, against the same thing counted node by node."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from noisegraph.datasets.reading.column_leaks import mismatch_rate
from noisegraph.datasets.reading.labels import Labels

CLASSES = np.array(["a", "b", "c"], object)


def misses(values):
    return len(values) - max(Counter(values).values(), default=0)


def unexplained(pairs):
    groups = [[effect for other, effect in pairs if other == cause] for cause in {cause for cause, _ in pairs}]
    groups = [group for group in groups if len(group) > 1]
    effects = [effect for group in groups for effect in group]
    if 2 * len(effects) < len(pairs) or misses(effects) < max(2, min(10, len(effects) / 10)):
        return 1
    return sum(map(misses, groups)) / misses(effects)


def errors(pairs):
    if len(pairs) < 4:
        return 1
    both = unexplained(pairs), unexplained([pair[::-1] for pair in pairs])
    return 0 if len(pairs) >= 20 and min(both) <= 0.02 else max(both)


@given(st.integers(0, 2**32), st.integers(3, 80), st.integers(2, 40), st.sampled_from([0, 0.05, 0.3, 1]))
def test_against_plain_counting(seed, nodes, variety, changed):
    rng = np.random.default_rng(seed)
    labels = np.concatenate([[0, 1, 2], rng.integers(-1, 3, nodes)])
    codes = rng.integers(-1, variety, 4)[labels]
    codes = np.where(rng.random(len(codes)) < changed, rng.integers(-1, variety, len(codes)), codes)
    pairs = [pair for pair in zip(codes.tolist(), labels.tolist(), strict=True) if pair[1] >= 0]
    expected = min(errors(pairs), errors([pair for pair in pairs if pair[0] >= 0]))
    found = mismatch_rate(list(map(str, range(variety))), codes, Labels(labels, CLASSES[labels], CLASSES))
    assert found == pytest.approx(expected)
