"""A report as one HTML page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from noisegraph import stats
from noisegraph.reports import caveats, figures, findings, oversmoothing, provenance, tables
from noisegraph.reports.analysis import Analysis
from noisegraph.reports.cells import grouped
from noisegraph.reports.groups import NAMED, Group, shared_settings, varying
from noisegraph.reports.rendering import Figure, render

# The most epochs that the training curves show in total. Thinning them to this bounds the size of the page.
_CURVE_POINTS = 50_000


@dataclass(frozen=True)
class NoiseSeries:
    """Groups that differ only in their noise, with their figures.

    Attributes:
        samples: The scores and oversmoothing measures of each group in which some method has a mean.
        drawings: Each of those groups' figures, by kind.
        against_noise: A figure for each noise type that has several rates.
    """

    groups: Sequence[Group]
    samples: Sequence[oversmoothing.ScoresAndMeasures]
    drawings: Mapping[Group, Mapping[str, Figure]]
    against_noise: Mapping[str, Figure]


def html(analysis: Analysis) -> str:
    return render(
        "report.html",
        analysis=analysis,
        all_series=_all_series(analysis),
        varied=[key for key in varying([shared_settings(cell) for cell in analysis.cells]) if key not in NAMED],
        choices=[_choice(group) for group in analysis.groups],
        # The template lays out what these modules compute.
        findings=findings,
        caveats=caveats,
        tables=tables,
        oversmoothing=oversmoothing,
        provenance=provenance,
        stats=stats,
        most_points=figures.MOST_POINTS,
    )


def all_figures(analysis: Analysis) -> Iterator[Figure]:
    for series in _all_series(analysis):
        yield from series.against_noise.values()
        for drawings in series.drawings.values():
            yield from drawings.values()


def _all_series(analysis: Analysis) -> list[NoiseSeries]:
    epochs = min(200, max(10, _CURVE_POINTS // len(analysis.entries)))
    all_series = []
    for groups in grouped(analysis.groups, lambda group: group.series_title).values():
        samples = [oversmoothing.sample(group) for group in groups if group.ranked]
        drawings = {one.group: figures.of_group(analysis, one, epochs) for one in samples}
        all_series.append(NoiseSeries(groups, samples, drawings, figures.against_noise(analysis, groups)))
    return all_series


def _choice(group: Group) -> dict[str, Any]:
    """The values of the page's four filters that select this group."""
    cell = group.cell
    return {
        "dataset": cell.dataset,
        "backbone": cell.backbone,
        "noise": group.noise,
        "variant": group.variant,
    }
