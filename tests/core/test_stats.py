import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from support import vectors

from noisegraph import stats

scores = st.lists(st.integers(0, 1000).map(lambda count: count / 1000), min_size=2, max_size=30)


def by_run(values):
    return dict(enumerate(values, 1))


@pytest.mark.parametrize("case", vectors("intervals", "cases"))
def test_interval_vectors(case):
    found = stats.interval(case["values"])
    for key in ("mean", "t", "bootstrap", "low", "high", "half_width"):
        assert getattr(found, key) == pytest.approx(case["expected"][key], abs=1e-8)


@given(scores, st.sampled_from([0.8, 0.95, 0.99]), st.integers(0, 99))
def test_interval_equals_its_plain_definition(values, level, seed):
    values, n = np.array(values), len(values)
    found = stats.interval(values, level=level, resamples=9001, seed=seed)
    means = values[np.random.RandomState(seed).randint(0, n, size=(9001, n))].mean(axis=1)
    assert found.bootstrap == pytest.approx(np.quantile(means, [(1 - level) / 2, (1 + level) / 2]))
    margin = scipy.stats.t.ppf((1 + level) / 2, n - 1) * values.std(ddof=1) / np.sqrt(n)
    assert found.t == pytest.approx((values.mean() - margin, values.mean() + margin))


def test_many_intervals_equal_single_ones():
    rng = np.random.default_rng(0)
    series = [rng.random(rng.integers(5, 7)) for _ in range(300)]
    for values, found in zip(series, stats.intervals(series, resamples=200), strict=True):
        assert found.bootstrap == pytest.approx(stats.interval(values, resamples=200).bootstrap)


@pytest.mark.parametrize("values", [[], [0.5], [0.5, np.nan]])
def test_no_interval_without_two_finite_values(values):
    with pytest.raises(ValueError, match="two finite"):
        stats.interval(values)


def test_differences_pair_by_run_id():
    assert stats.paired_differences({3: 5.0, 1: 2.0, 4: 9.0}, {1: 1.0, 2: 7.0, 3: 1.0}).tolist() == [1, 4]


@given(scores.filter(lambda values: len(set(values)) > 1))
def test_p_equals_scipy(values):
    expected = scipy.stats.ttest_rel(values, [0.5] * len(values)).pvalue
    assert stats.paired_p(np.subtract(values, 0.5)) == pytest.approx(expected)


def test_differences_without_spread_or_size():
    assert (stats.paired_p([0, 0]), stats.runs_needed([0, 0])) == (1, None)
    assert stats.paired_p([0.1 + 0.2 - 0.3] * 10) == 1
    assert stats.runs_needed([0.1, 0.2, -0.3]) is None


@pytest.mark.parametrize("n", [2, 3, 5, 6, 30])
def test_equal_differences_get_the_sign_test(n):
    baseline = np.arange(600, 600 + 7 * n, 7)
    gaps = (baseline + 3) / 1000 - baseline / 1000  # Equal but for rounding.
    assert stats.paired_p(gaps) == stats.paired_p(-gaps) == pytest.approx(scipy.stats.binomtest(n, n).pvalue)
    assert stats.runs_needed(gaps) == 6
    found = stats.interval(gaps, step=0.001, paired=True)
    assert (found.low > 0) == (n >= 6)


@pytest.mark.parametrize(("level", "runs"), [(0.5, 3), (0.9, 5), (0.99, 8)])
def test_equal_differences_need_the_runs_of_the_sign_test(level, runs):
    assert stats.runs_needed([1, 1], level=level) == runs
    assert stats.paired_p([1] * runs) < 1 - level <= stats.paired_p([1] * (runs - 1))


def test_only_equal_scores_take_their_deviation_from_the_step():
    equal, unequal, other = stats.intervals([[0.7] * 3, [0.7, 0.7, 0.75], [0.7] * 3], step=[0.05, 0.05, 0.01])
    assert (equal.low, equal.high) == pytest.approx(scipy.stats.t.interval(0.95, 2, 0.7, 0.05 / 3**0.5))
    assert other.half_width == pytest.approx(equal.half_width / 5)
    assert unequal == stats.intervals([[0.7] * 3, [0.7, 0.7, 0.75], [0.7] * 3])[1]


@pytest.mark.parametrize(
    ("accuracies", "step"),
    [([0.8, 0.813], 0.001), ([30 / 36, 27 / 36, 16 / 36], 1 / 36), ([1, 0.5], 0.05), ([0.5**0.5, np.pi / 4], 0)],
)
def test_the_step_is_read_from_accuracies(accuracies, step):
    assert stats.score_step(accuracies) == step


def test_holm():
    assert stats.holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
    assert stats.holm([0.6, 0.7]).tolist() == [1, 1]


@pytest.mark.parametrize("effect", [0.01, 0.2, 0.5, 1, 3, 10])
def test_runs_needed_is_the_first_with_enough_power(effect):
    def power(n):
        return scipy.stats.ncf.sf(scipy.stats.f.ppf(0.95, 1, n - 1), 1, n - 1, n * effect**2)

    n = stats.runs_needed(np.array([-1, 0, 1]) - effect)
    assert power(n) >= 0.8
    assert n == 2 or power(n - 1) < 0.8


def test_equal_methods_rarely_yield_a_false_verdict():
    rng, trials, wrong = np.random.default_rng(0), 1000, 0
    for _ in range(trials):
        baseline, *others = 0.7 + rng.normal(0, 0.035, 10) + rng.normal(0, 0.015, (13, 10))
        wrong += stats.holm([stats.paired_p(other - baseline) for other in others]).min() < 0.05
    assert 0.02 < wrong / trials < 0.06


def test_ties_for_best_use_the_pairing():
    draws = np.array([0.5, 0.6, 0.7, 0.8, 0.9])
    wobble = np.array([1, -1, 1, -1, 0.5]) / 1000
    methods = [draws - 0.01 + wobble, draws, draws - wobble]
    assert stats.tied_with_best([by_run(method) for method in methods]) == [False, True, True]


def test_the_mark_for_best_is_corrected_for_the_pairs_that_remain():
    wobble = np.array([-2, -1, 0, 1, 2]) / 100
    top, close, far = np.full(5, 0.8), 0.778 + wobble, 0.5 + wobble
    assert 0.05 / 3 < stats.paired_p(close - top) < 0.05
    assert stats.tied_with_best([by_run(method) for method in (top, close, far, far)]) == [True, False, False, False]
    close -= 0.004
    assert 0.05 / 3 < stats.paired_p(close - top) < 0.05 / 2
    assert stats.tied_with_best([by_run(method) for method in (top, close, top)]) == [True, True, True]


def test_a_method_that_leads_the_top_one_on_their_shared_runs_stays_tied():
    top, partial = by_run([0.50, 0.52, 0.51, 0.9, 0.9]), by_run([0.60, 0.621, 0.612])
    assert stats.tied_with_best([top, partial]) == [True, True]


def test_mean_ranks_share_ties():
    assert stats.mean_ranks([[0.9, 0.8, 0.7], [0.3, 0.1 + 0.2, 0.6]]).tolist() == [1.75, 2.25, 2]


@pytest.mark.parametrize(("wins", "n"), [(0, 2), (3, 3), (5, 5), (4, 5), (11, 30)])
@pytest.mark.parametrize("copies", [1, 6])
def test_probability_of_improvement_is_the_exact_binomial_however_often_a_setting_is_repeated(wins, n, copies):
    found = stats.probability_of_improvement([[0.1] * wins + [-0.1] * (n - wins)] * copies)
    assert found == pytest.approx((wins / n, *scipy.stats.binomtest(wins, n).proportion_ci()))


def test_probability_of_improvement_counts_draws_by_their_keys():
    groups = [{(graph, run): 0.1 for run in range(5)} for graph in ("cora", "cora", "citeseer", "citeseer")]
    assert stats.probability_of_improvement(groups) == pytest.approx((1, 0.025 ** (1 / 10), 1))


def test_probability_of_improvement_is_close_to_a_plain_bayesian_bootstrap():
    rng = np.random.default_rng(0)
    groups = rng.integers(-1, 3, (4, 10))
    shares = ((groups > 0) + (groups == 0) / 2).mean(axis=0)
    weights = rng.dirichlet(np.ones(11), 50_000)
    low, high = np.quantile(weights @ [*shares, 0], 0.025), np.quantile(weights @ [*shares, 1], 0.975)
    assert stats.probability_of_improvement(groups) == pytest.approx((shares.mean(), low, high), abs=0.02)


def test_settings_weigh_the_same_however_many_runs_they_have():
    chance, low, high = stats.probability_of_improvement([[1] * 100, [-1, 0]])
    assert low < chance == pytest.approx(0.625)
    assert high - low > 0.3


def test_spearman_equals_scipy():
    x, y = np.random.default_rng(0).integers(0, 6, (2, 40)).astype(float)
    x[3] = np.nan
    assert stats.spearman(x, y) == pytest.approx(scipy.stats.spearmanr(x, y, nan_policy="omit").statistic)
    assert stats.spearman([1, 1, 1], [1, 2, 3]) is None


def test_regression_equals_scikit_learn():
    rng = np.random.default_rng(0)
    x, strata = rng.normal(3, [1, 10, 100], (50, 3)), np.arange(50) % 2
    y = x @ [1, 0.1, 0] + 5 * strata + rng.normal(size=50)
    design = np.column_stack([scipy.stats.zscore(x), strata])
    expected, found = LinearRegression().fit(design, y), stats.regress(x, y, strata)
    assert found.coefficients == pytest.approx(expected.coef_[:3])
    assert found.r2 == pytest.approx(expected.score(design, y))
    assert found.adjusted_r2 == pytest.approx(1 - (1 - found.r2) * 49 / 45)
    assert stats.regress(x[:4], y[:4]) is None
    assert stats.regress(x[:, [0, 0]], y) is None
