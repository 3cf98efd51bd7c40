"""How the test score relates to the oversmoothing of the test embeddings: correlations and regressions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from noisegraph import stats
from noisegraph.core.scores import METRICS
from noisegraph.reports.groups import Group
from noisegraph.reports.tables import UNDEFINED, Row, TextTable, fixed

# EDir is left out of the regressions, because it mostly measures the scale of the embeddings. It must stay last.
PREDICTORS = ("NumRank", "Erank", "MAD", "EProj")
MEASURES = (*PREDICTORS, "EDir")


@dataclass(frozen=True)
class ScoresAndMeasures:
    """A group's runs. Column 0 is the score in percent, and the rest are the MEASURES, NaN if undefined.

    Attributes:
        runs: [runs, 6].
        means: [ranked entries, 6].
    """

    group: Group
    runs: np.ndarray
    means: np.ndarray


def sample(group: Group) -> ScoresAndMeasures:
    """The runs of a group that has at least one ranked entry."""
    columns = [METRICS[group.metric], *(("test_oversmoothing", key) for key in MEASURES)]
    scale = [100, *[1] * len(MEASURES)]
    runs = [np.transpose([entry.cell.values(*column) for column in columns]) for entry in group.ranked]
    means = np.array([[entry.cell.mean(*column) for column in columns] for entry in group.ranked], float)
    return ScoresAndMeasures(group, np.vstack(runs) * scale, means * scale)


def rhos(points: np.ndarray) -> list[float | None]:
    """Spearman's ρ of the score with each measure."""
    return [stats.spearman(points[:, 0], column) for column in points[:, 1:].T]


def fit(samples: Sequence[ScoresAndMeasures]) -> tuple[np.ndarray, stats.Regression | None]:
    """The usable runs, and their scores regressed on the PREDICTORS with an intercept for each group."""
    usable = [_usable(one) for one in samples]
    points = np.vstack(usable)
    strata = np.repeat(np.arange(len(usable)), [len(part) for part in usable])
    return points, stats.regress(points[:, 1:], points[:, 0], strata)


def correlations(samples: Sequence[ScoresAndMeasures], *, over_means: bool) -> TextTable:
    rows = []
    for one in samples:
        points = one.means if over_means else one.runs
        rows.append(Row(one.group.noise, [fixed(rho, "+z.2f") for rho in rhos(points)]))
    return TextTable("", ["Over method means" if over_means else "Over single runs", *MEASURES], rows)


def regressions(samples: Sequence[ScoresAndMeasures]) -> TextTable:
    parts = [(one.group.noise, [one]) for one in samples] + [("pooled", list(samples))] * (len(samples) > 1)
    rows = []
    for label, part in parts:
        points, model = fit(part)
        values = [UNDEFINED] * (2 + len(PREDICTORS))
        if model:
            values = [
                f"{model.r2:z.2f}",
                f"{model.adjusted_r2:z.2f}",
                *(f"{b:+z.2f}" for b in model.coefficients),
            ]
        rows.append(Row(label, [str(len(points)), *values]))
    return TextTable("", ["Regression", "Runs", "R²", "Adjusted R²", *PREDICTORS], rows)


def collinearity(samples: Sequence[ScoresAndMeasures]) -> TextTable | None:
    """Pearson's r among the predictors, over all runs."""
    points = np.vstack([_usable(one) for one in samples])[:, 1:]
    if len(points) < 3 or not np.ptp(points, axis=0).all():
        return None
    matrix = np.corrcoef(points.T)
    rows = [Row(name, [f"{r:+z.2f}" for r in row]) for name, row in zip(PREDICTORS, matrix, strict=True)]
    return TextTable("", ["Predictors", *PREDICTORS], rows)


def _usable(one: ScoresAndMeasures) -> np.ndarray:
    points = one.runs[:, : 1 + len(PREDICTORS)]
    return points[np.isfinite(points).all(axis=1)]
