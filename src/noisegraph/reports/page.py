"""A report as one HTML page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from noisegraph import stats
from noisegraph.reports import caveats, figures, findings, oversmoothing, provenance, tables
from noisegraph.reports.analysis import Analysis
from noisegraph.reports.cells import count_runs, grouped
from noisegraph.reports.groups import NAMED, Group, shared_settings, varying
from noisegraph.reports.rendering import Figure, render

# The points that all training curves may have between them, which bounds the size of the page.
_CURVE_POINTS = 50_000


@dataclass(frozen=True)
class NoiseSeries:
    """Groups that differ only in their noise, with what can be drawn of them.

    Attributes:
        samples: One for each group that has a ranked entry.
        drawings: Each of those groups' figures, by kind.
        against_noise: A figure for each noise type that has several rates.
    """

    groups: Sequence[Group]
    samples: Sequence[oversmoothing.ScoresAndMeasures]
    drawings: Mapping[Group, Mapping[str, Figure]]
    against_noise: Mapping[str, Figure]


def html(analysis: Analysis) -> str:
    cells = [entry.cell for group in analysis.groups for entry in group.entries]
    return render(
        "report.html",
        analysis=analysis,
        families=_families(analysis),
        cells=cells,
        runs=count_runs(cells),
        planned=all(cell.planned for cell in cells),
        varied=[key for key in varying([shared_settings(cell) for cell in cells]) if key not in NAMED],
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
    for family in _families(analysis):
        yield from family.against_noise.values()
        for drawings in family.drawings.values():
            yield from drawings.values()


def _families(analysis: Analysis) -> list[NoiseSeries]:
    epochs = min(200, max(10, _CURVE_POINTS // sum(len(group.entries) for group in analysis.groups)))
    families = []
    for groups in grouped(analysis.groups, lambda group: group.family).values():
        samples = [oversmoothing.sample(group) for group in groups if group.ranked]
        drawings = {one.group: figures.of_group(analysis, one, epochs) for one in samples}
        families.append(NoiseSeries(groups, samples, drawings, figures.against_noise(analysis, groups)))
    return families


def _choice(group: Group) -> dict[str, Any]:
    """What the filters must show for a group to be the one in view."""
    cell = group.cell
    return {
        "dataset": cell.dataset,
        "backbone": cell.backbone,
        "noise": group.noise,
        "variant": group.variant,
    }
