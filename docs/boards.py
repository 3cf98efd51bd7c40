"""The tables of the leaderboard page, each as a header and rows, from the studies' scores."""

import json
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from noisegraph import stats

STUDIES = Path(__file__).parents[1] / "studies"
BOARDS = STUDIES / "leaderboard"
BASELINE = "standard"
NOISES = ("uniform", "pair")
# Test accuracy of a GCN on Cora under each of NOISES, from section 2 of FINDINGS.md in GLNBench at 90b48a9.
PUBLISHED = {
    "erase": (78.2, 76.2),
    "graphcleaner": (72.3, 70.9),
    "rtgnn": (72.9, 69.6),
    "unionnet": (72.7, 66.2),
    "pi_gnn": (69.6, 63.7),
    "cr_gnn": (68.1, 63.5),
    "nrgnn": (64.7, 64.5),
    "gcod": (64.9, 62.7),
    "standard": (63.9, 58.0),
    "positive_eigenvalues": (59.2, 59.9),
    "community_defense": (60.7, 57.7),
    "gnnguard": (57.2, 55.0),
    "gnn_cleaner": (54.7, 48.4),
}


def leaderboard(*names):
    """The methods of these boards, in the order of their mean over the noisy columns, with the time of a run."""
    columns = _columns(*names)
    cells = [_cells(runs) for runs in columns.values()]
    seconds = pd.concat(map(_scores, names)).groupby("method").seconds.mean()
    order = _noisy_mean(columns).mean().sort_values(ascending=False, kind="stable").index
    rows = [(f"`{method}`", *(column[method] for column in cells), f"{seconds[method]:.2f}") for method in order]
    return ("Method", *(_title(*column) for column in columns), "Seconds"), rows


def leads(names, means):
    """`sieve` beside the rival with the best test score, in each column and in some means of noisy columns.

    `means` gives each such mean a title, and lists its boards.
    """
    groups = {_title(*column): runs for column, runs in _columns(*names).items()}
    groups |= {f"**{title}**": _noisy_mean(_columns(*boards)) for title, boards in means.items()}
    rows = []
    for title, runs in groups.items():
        scores = runs.apply(lambda method: stats.interval(method.dropna()).mean)  # Rounds as the boards' tables do.
        rival = scores.drop("sieve").idxmax()
        lead = stats.interval((runs["sieve"] - runs[rival]).dropna())
        text = f"{lead.mean:+z.1f} [{lead.low:+z.1f}, {lead.high:+z.1f}]".replace("-", "−")
        rows.append((title, str(len(runs)), f"{scores['sieve']:.1f}", f"`{rival}`, {scores[rival]:.1f}", text))
    return ("Column", "Draws", "`sieve`", "Best rival", "Paired lead"), rows


def agreement(real, synthetic):
    """Spearman's correlation of the ranking on each board of real noise with that in each synthetic column."""
    boards = list(_columns(*real).values())
    pairs = {_title(*column): [(runs, given) for given in boards] for column, runs in _columns(*synthetic).items()}
    pairs["Its own odd and even draws"] = [(given[::2], given[1::2]) for given in boards]
    rows = [(title, *(_correlation(*pair) for pair in row)) for title, row in pairs.items()]
    return ("Ranking", *(f"`{name}`" for name in real)), rows


def records():
    """The budget and the record of each board that has been run."""
    rows = []
    for name, board in yaml.safe_load((BOARDS / "boards.yaml").read_text()).items():
        if (path := BOARDS / name / "record.json").exists():
            record, cells = json.loads(path.read_text()), _scores(name)
            counts = (
                cells.method.nunique(),
                board["trials"],
                board["runs"],
                cells.filter(like="run_").count().sum(),
                cells.seconds.sum() * board["runs"] / 60,
            )
            rows.append(
                (
                    f"`{name}`",
                    *(f"{count:,.0f}" for count in counts),
                    record["instructions"].replace("512", "-512"),
                    f"`{record['commit']}`",
                    f"`{record['head'][:12]}`",
                )
            )
    budget = ("Methods", "Trials", "Draws", "Scored runs", "Their minutes on one core")
    return ("Board", *budget, "Processor", "Commit", "Head"), rows


def gains():
    """Each method's published gain over the baseline, beside ours on the same 3 draws and on all."""
    header, rows = ["Method"], {method: [f"`{method}`"] for method in PUBLISHED if method != BASELINE}
    for noise, published, group in _repeated():
        header += [f"{noise.title()}: published", "Here, its 3 draws", f"Here, {len(group[BASELINE])} draws"]
        gaps, marks = {method: group[method] - group[BASELINE] for method in rows}, _marks(group)
        for method, text in _intervals(gaps, sign="+").items():
            gain = published[method] - published[BASELINE]
            rows[method] += [f"{gain:+.1f}", f"{gaps[method].head(3).mean():+.1f}", text + marks.get(method, "")]
    return header, [[cell.replace("-", "−") for cell in row] for row in rows.values()]


def orderings():
    """What became of the published order of every two methods, and of those that are neighbours in its ranking."""
    rows = []
    for noise, published, group in _repeated():
        ranked = sorted(published, key=published.get, reverse=True)
        pairs = list(combinations(ranked, 2))
        signs = dict(zip(pairs, _signs([group[better] - group[worse] for better, worse in pairs]), strict=True))
        for name, chosen in (("all pairs", pairs), ("neighbours", pairwise(ranked))):
            found = [signs[pair] for pair in chosen]
            rows.append((f"{noise.title()}, {name}", *map(str, (len(found), *map(found.count, (1, 0, -1))))))
    return ("Published orderings", "Count", "Hold", "Cannot be told apart", "Reversed"), rows


def _scores(name):
    return pd.read_csv(BOARDS / name / "scores.csv")


def _groups(table):
    """For each noise type, the scores with a row for each run and a column for each method. A failed run is blank."""
    groups = {noise: cells.set_index("method").filter(like="run_").T for noise, cells in table.groupby("noise_type")}
    return {noise: groups[noise] for noise in ("clean", *NOISES, "given") if noise in groups}


def _columns(*names):
    """The `_groups` of several boards, under the board's name and the noise type."""
    return {(name, noise): runs for name in names for noise, runs in _groups(_scores(name)).items()}


def _title(name, noise):
    return f"`{name}`" if noise == "given" else f"`{name}`, {noise}"


def _noisy_mean(columns):
    """The mean of the noisy columns, draw by draw, for the methods and the draws that they all have."""
    groups = [runs for (_, noise), runs in columns.items() if noise != "clean"]
    return (sum(groups) / len(groups)).dropna(how="all").dropna(axis="columns", how="all")


def _correlation(one, other):
    means = pd.concat([one.mean(), other.mean()], axis="columns", join="inner")
    return f"{stats.spearman(means[0], means[1]):.2f}".replace("-", "−")


def _cells(runs):
    """Each method's interval, in bold if it is tied with the best, and marked if it differs from the baseline."""
    marks, tied = _marks(runs), stats.tied_with_best([runs[method].dropna().to_dict() for method in runs])
    texts = zip(_intervals(runs).items(), tied, strict=True)
    return {method: (f"**{text}**" if best else text) + marks.get(method, "") for (method, text), best in texts}


def _repeated():
    """Each noise type, with GLNBench's scores and with ours under its protocol."""
    groups = _groups(pd.read_csv(STUDIES / "glnbench-orderings.csv"))
    for column, noise in enumerate(NOISES):
        yield noise, {method: scores[column] for method, scores in PUBLISHED.items()}, groups[noise]


def _intervals(group, sign=""):
    found = zip(group, stats.intervals([group[method].dropna() for method in group]), strict=True)
    return {method: f"{one.mean:{sign}.1f} ± {one.half_width:.1f}" for method, one in found}


def _marks(group):
    gaps = {method: scores - group[BASELINE] for method, scores in group.items() if method != BASELINE}
    return {method: ("", " ▲", " ▼")[sign] for method, sign in zip(gaps, _signs(gaps.values()), strict=True)}


def _signs(gaps):
    """For each series of paired differences, its sign if it survives Holm's correction among them, or else 0."""
    p_values = stats.holm([stats.paired_p(gap.dropna()) for gap in gaps])
    return [int(np.sign(gap.mean())) * int(p < 0.05) for gap, p in zip(gaps, p_values, strict=True)]
