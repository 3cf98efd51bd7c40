"""Measures how often each interval and verdict is wrong: python benchmarks/error_rates.py [errors|chance|power]

`errors` simulates methods with equal true means, `chance` the interval of the probability of improvement, and
`power` how often a real difference is found. Each prints tables of docs/statistics.md. Nothing is trained.
"""

import argparse
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from noisegraph import stats

BOARDS = Path(__file__).parents[1] / "studies" / "leaderboard"
RUNS = (2, 3, 5, 10, 30)
MEAN, METHODS, SETTINGS, CLAIMS = 0.7, 28, 20, 5
ALPHA = 1 - stats.LEVEL
RESAMPLES = 5000  # A tenth of a report's, which would take most of the time.


@cache
def real():
    """Each leaderboard of 30 runs on Cora and Citeseer, as [methods, runs], with `standard` first."""
    boards = {}
    for dataset in ("cora", "citeseer"):
        table = pd.read_csv(BOARDS / dataset / "scores.csv", index_col="method")
        for noise, cells in table.groupby("noise_type"):
            order = ["standard", *cells.index.drop("standard")]
            boards[dataset, noise] = cells.loc[order].filter(like="run_").to_numpy() / 100
    return boards


def any_board(rng):
    boards = list(real().values())
    return boards[rng.integers(len(boards))]


def one_real_method(rng, shape):
    scores = rng.choice(any_board(rng))
    return rng.choice(scores, shape), scores.mean()


def resampled(rng, board, shape):
    """Methods of a board of 30 runs, each shifted to the same mean, on run ids drawn with replacement."""
    board = rng.permutation(board)[: shape[0]]
    return (board - board.mean(axis=1, keepdims=True))[:, rng.integers(30, size=shape[1])] + MEAN, MEAN


def around_mean(deviations):
    return lambda rng, shape: (MEAN + deviations(rng, shape), MEAN)


def with_collapses(share):
    """Runs that lose 30 points at this rate."""
    return around_mean(lambda rng, shape: rng.normal(0, 0.01, shape) - 0.3 * ((rng.random(shape) < share) - share))


# Each gives [methods, runs] scores with one true mean, and that mean.
KINDS = {
    "Normal": around_mean(lambda rng, shape: rng.normal(0, 0.02, shape) + rng.normal(0, 0.03, shape[1])),
    "Unequal variances": around_mean(lambda rng, shape: rng.normal(0, 0.002 * 25 ** rng.random((shape[0], 1)), shape)),
    "20 test nodes": lambda rng, shape: (rng.binomial(20, MEAN, shape) / 20, MEAN),
    "100 test nodes": lambda rng, shape: (rng.binomial(100, MEAN, shape) / 100, MEAN),
    "Mostly tied": lambda rng, shape: ((70 + rng.binomial(3, 0.1, shape)) / 100, 0.703),
    "Skewed": around_mean(lambda rng, shape: 0.03 - rng.exponential(0.03, shape)),
    "Rare collapse": with_collapses(0.05),
    "Two humps": with_collapses(0.5),
    "Real, one method": one_real_method,
    "Real, shifted": lambda rng, shape: resampled(rng, any_board(rng), shape),
    "Normal, resampled": lambda rng, shape: resampled(rng, rng.normal(0, 0.02, any_board(rng).shape), shape),
}


def intervals(tables, series, **options):
    """The interval of each series, with the step that a report would read from its table of scores."""
    # Shifted real scores are no longer fractions of their 1,000 test nodes.
    steps = [stats.score_step(table.ravel().tolist()) or 0.001 for table in tables]
    return stats.intervals(series, step=steps, resamples=RESAMPLES, **options)


def missed(found, truths):
    """Whether each interval misses its true value by more than rounding."""
    return np.array([not one.low - 1e-9 <= truth <= one.high + 1e-9 for one, truth in zip(found, truths, strict=True)])


def against_first(table):
    return [stats.paired_p(gap) for gap in table[1:] - table[0]]


def tied(table):
    return stats.tied_with_best([dict(enumerate(scores)) for scores in table.tolist()])


def mean_interval(draw, trials):
    tables, truths = zip(*(draw(2) for _ in range(trials)), strict=True)
    return missed(intervals(tables, [table[0] for table in tables]), truths)


def difference_interval(draw, trials, level=stats.LEVEL):
    tables = [draw(2)[0] for _ in range(trials)]
    return missed(intervals(tables, [a - b for a, b in tables], level=level, paired=True), [0] * trials)


def one_test(draw, trials):
    return [against_first(draw(2)[0])[0] < ALPHA for _ in range(trials)]


def verdicts(draw, trials):
    return [stats.holm(against_first(draw(METHODS)[0])).min() < ALPHA for _ in range(trials)]


def best_marks(draw, trials):
    return [not all(tied(draw(METHODS)[0])) for _ in range(trials)]


def verdicts_overall(draw, trials):
    p_values = ([p for _ in range(SETTINGS) for p in against_first(draw(3)[0])] for _ in range(trials))
    return [stats.holm(p).min() < ALPHA for p in p_values]


def beats_claims(draw, trials):
    """Any of several claims is supported or refuted, though each true difference is the margin."""
    return difference_interval(draw, trials * CLAIMS, 1 - ALPHA / CLAIMS).reshape(trials, CLAIMS).any(axis=1)


def gated_matches(draw, trials):
    """The true mean, printed to one decimal, is called disjoint. The gate is one that half of the studies meet."""
    tables, truths = zip(*(draw(2) for _ in range(trials)), strict=True)
    found = intervals(tables, [table[0] for table in tables])
    gate = np.median([one.half_width for one in found])
    pairs = zip(found, np.round(truths, 3), strict=True)
    return [one.half_width <= gate and not one.low - 0.0005 <= value <= one.high + 0.0005 for one, value in pairs]


CHECKS = (
    {"Interval of a mean": mean_interval, "Interval of a difference": difference_interval, "`p`": one_test},
    {"`p_holm`": verdicts, "`p_overall`": verdicts_overall, "`best`": best_marks},
    {"`matches` with a gate": gated_matches, "`beats`": beats_claims},
)


def error_rate(check, kind, runs, trials, seed=0):
    rng = np.random.default_rng([seed, runs])
    return float(np.mean(check(lambda methods: KINDS[kind](rng, (methods, runs)), trials)))


def simulated_gaps(chance, settings, shared):
    """Differences that are positive at this rate, in settings that share all their luck or none of it."""

    def draw(rng, runs):
        gaps = chance - rng.random((1 if shared else settings, runs))
        return np.broadcast_to(gaps, (settings, runs)), chance

    return draw


def real_gaps(rng, runs):
    """A real method against `standard` in all six settings, on resampled run ids."""
    boards = list(real().values())
    method = rng.integers(1, len(boards[0]))
    gaps = np.array([board[method] - board[0] for board in boards])
    drawn = {dataset: rng.integers(30, size=runs) for dataset, _ in real()}
    ids = [(dataset, drawn[dataset]) for dataset, _ in real()]
    groups = [{(name, k): gap[run] for k, run in enumerate(at)} for gap, (name, at) in zip(gaps, ids, strict=True)]
    return groups, np.mean(np.sign(gaps) + 1) / 2


CHANCES = {
    **{f"One setting, {chance}": simulated_gaps(chance, 1, True) for chance in (0.5, 0.9)},
    **{f"Six identical settings, {chance}": simulated_gaps(chance, 6, True) for chance in (0.5, 0.9)},
    **{f"Six independent settings, {chance}": simulated_gaps(chance, 6, False) for chance in (0.5, 0.9)},
    "Real, six settings on two graphs": real_gaps,
}


def chance_interval(kind, runs, trials, seed=0):
    """How often the interval misses the true probability of improvement, and its mean width."""
    rng, results = np.random.default_rng([seed, runs]), []
    for _ in range(trials):
        groups, truth = CHANCES[kind](rng, runs)
        _, low, high = stats.probability_of_improvement(groups)
        results.append((not low <= truth <= high, high - low))
    return np.mean(results, axis=0)


def real_power(runs, trials, seed=0):
    """In resampled leaderboards: gaps of 2 points from `standard` found, and methods 2 points behind unmarked."""
    rng, found, unmarked = np.random.default_rng([seed, runs]), [], []
    for _ in range(trials):
        board = any_board(rng)
        means, table = board.mean(axis=1), board[:, rng.integers(30, size=runs)]
        found += list((stats.holm(against_first(table)) < ALPHA)[abs(means[1:] - means[0]) > 0.02])
        unmarked += list(~np.array(tied(table))[means < means.max() - 0.02])
    return np.mean(found), np.mean(unmarked)


def planned_power(runs, trials, seed=0, effect=0.5):
    """How often a fresh sweep of `runs_needed` finds a gap of half a deviation, if the first sweep left it unclear."""
    rng = np.random.default_rng([seed, runs])
    firsts = iter(lambda: rng.normal(effect, 1, runs).tolist(), None)
    plans = islice((stats.runs_needed(first) for first in firsts if stats.paired_p(first) >= ALPHA), trials)
    return np.mean([stats.paired_p(rng.normal(effect, 1, min(plan, 1000))) < ALPHA for plan in plans])


def show(header, rows):
    print(f"\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def percents(rates):
    return [f"{100 * rate:.0f}" for rate in rates]


def errors(trials):
    def cell(check, kind):
        return " / ".join(percents(error_rate(check, kind, runs, trials) for runs in RUNS))

    for checks in CHECKS:
        show(["Scores", *checks], ([kind, *(cell(check, kind) for check in checks.values())] for kind in KINDS))


def chance(trials):
    def row(kind):
        misses, widths = np.transpose([chance_interval(kind, runs, trials) for runs in RUNS])
        return [kind, " / ".join(percents(misses)), " / ".join(f"{width:.2f}" for width in widths)]

    show(["Settings, true probability", "Misses (%)", "Mean width"], map(row, CHANCES))


def power(trials):
    found, unmarked = np.transpose([real_power(runs, trials) for runs in RUNS])
    rows = {
        "A real method 2 points or more from `standard` gets a verdict": found,
        "A real method 2 points or more behind the best loses its mark": unmarked,
        "A fresh sweep of `runs_needed` finds a gap of half a deviation": [planned_power(n, trials) for n in RUNS],
    }
    show(["Runs", *map(str, RUNS)], ([name, *percents(rates)] for name, rates in rows.items()))


def main():
    parts = {part.__name__: part for part in (errors, chance, power)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", nargs="?", choices=parts, help="by default, all")
    parser.add_argument("--trials", type=int, default=2000, help="simulated tables for each figure")
    args = parser.parse_args()
    for name in [args.part] if args.part else parts:
        parts[name](args.trials)


if __name__ == "__main__":
    main()
