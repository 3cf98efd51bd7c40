"""Short versions of the simulations in benchmarks/error_rates.py. Each allows 5% and twice its own sampling error."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from noisegraph.reports.analysis import Analysis
from noisegraph.reports.cells import split_cell
from noisegraph.reports.groups import make_groups
from noisegraph.results.store import StoredRun

rates = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "error_rates.py")))


def allowed(trials):
    return 0.05 + 2 * (0.05 * 0.95 / trials) ** 0.5


@pytest.mark.parametrize(
    ("check", "kind", "runs", "trials"),
    [
        ("best_marks", "Normal", 10, 200),
        ("best_marks", "Real, one method", 5, 200),
        ("best_marks", "20 test nodes", 2, 50),
        ("verdicts", "100 test nodes", 2, 100),
        ("verdicts", "Mostly tied", 3, 100),
        ("verdicts_overall", "20 test nodes", 3, 50),
        ("one_test", "20 test nodes", 2, 1000),
        ("mean_interval", "20 test nodes", 2, 500),
        ("mean_interval", "Mostly tied", 5, 500),
        ("difference_interval", "Mostly tied", 2, 500),
        ("gated_matches", "Mostly tied", 3, 300),
        ("beats_claims", "20 test nodes", 2, 200),
    ],
)
def test_equal_methods_are_rarely_told_apart(check, kind, runs, trials):
    assert rates.error_rate(getattr(rates, check), kind, runs, trials) <= allowed(trials)


@pytest.mark.parametrize("runs", [2, 5, 30])
@pytest.mark.parametrize("kind", rates.CHANCES)
def test_the_probability_of_improvement_is_covered(kind, runs):
    misses, width = rates.chance_interval(kind, runs, 200)
    assert misses <= allowed(200)
    assert runs < 30 or width < 0.4


@pytest.mark.parametrize(("runs", "documented"), [(10, 0.49), (30, 0.89)])
def test_real_gaps_are_found_as_often_as_the_manual_says(runs, documented):
    found, unmarked = rates.real_power(runs, 50)
    assert found == pytest.approx(documented, abs=0.05)
    assert unmarked > 0.95


def analysis(settings):
    """From {(dataset, noise rate): {method: accuracies}}."""
    cells = []
    for (dataset, rate), methods in settings.items():
        for method, scores in methods.items():
            noise = {"type": "uniform", "rate": rate}
            config = {"dataset": {"name": dataset}, "noise": noise, "training": {"method": method}}
            header = {"config": config, "generator": {"data": dataset}}
            results = ({"final_result": {"test_cls": {"accuracy": score}}} for score in scores)
            runs = {run: StoredRun(Path(), "complete", header | one) for run, one in enumerate(results, 1)}
            cells += split_cell(config, runs, Path(method))
    return Analysis(make_groups(cells, "standard"), "standard")


def test_a_report_concludes_nothing_from_two_runs_that_agree():
    found = analysis({("cora", 0.2): {"standard": [0.713, 0.713], "gce": [0.75, 0.75]}})
    (comparison,) = found.comparisons.values()
    assert (comparison.p, comparison.verdict) == (0.5, "unclear")
    assert comparison.interval.low <= 0
    assert len(found.groups[0].best) == 2
    assert [one.half_width for one in found.intervals.values()] == pytest.approx([0.001 * 12.7062 / 2**0.5] * 2, 1e-4)


def test_a_report_counts_the_settings_of_one_dataset_as_one_draw():
    methods = {"standard": [0.70, 0.71, 0.69, 0.72, 0.70], "gce": [0.75, 0.73, 0.74, 0.78, 0.71]}
    found = analysis({(dataset, rate): methods for dataset in ("cora", "citeseer") for rate in (0.1, 0.2, 0.3)})
    assert found.standings[0].improvement == pytest.approx((1, 0.025 ** (1 / 10), 1))


def test_a_verdict_picked_from_many_settings_must_hold_over_all_of_them():
    rng, picked, held = np.random.default_rng(0), 0, 0
    for _ in range(20):
        scores = rng.normal(0.7, 0.02, (20, 2, 3)).tolist()
        settings = {("cora", k / 50): {"standard": a, "gce": b} for k, (a, b) in enumerate(scores, 1)}
        comparisons = analysis(settings).comparisons.values()
        picked += any(one.verdict != "unclear" for one in comparisons)
        held += any(one.holds_overall for one in comparisons)
    assert picked >= 8
    assert held <= 3
    settings["cora", 0.02]["gce"] = [score + 0.2 + k / 1000 for k, score in enumerate(scores[0][0])]
    assert any(one.holds_overall and one.verdict == "better" for one in analysis(settings).comparisons.values())
