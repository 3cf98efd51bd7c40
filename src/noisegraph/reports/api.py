"""Making a report from Python. The modules that draw are imported only when something is drawn."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console, RenderableType

from noisegraph.core.errors import InputError, suggest
from noisegraph.core.files import PathLike, user_path
from noisegraph.core.scores import METRICS
from noisegraph.reports import escape, formats, saving, terminal
from noisegraph.reports.analysis import Analysis
from noisegraph.reports.cells import read_cells
from noisegraph.reports.groups import BASELINE, make_groups

log = logging.getLogger(__name__)

FORMATS = tuple(saving.SUFFIXES)


@dataclass(frozen=True, repr=False)
class Report:
    """A finding with its evidence. A terminal shows it as tables, and a notebook as the HTML page."""

    analysis: Analysis

    def text(self, format: str = "table") -> str:
        """The report as "table", "html", "md", "latex", "csv" or "json"."""
        format = saving.checked_format(format, FORMATS)
        if format == "html":
            from noisegraph.reports import page

            return page.html(self.analysis)
        if format == "json":
            return json.dumps(self.to_dict(), indent=1) + "\n"
        if format == "table":
            console = Console(width=110, color_system=None, force_jupyter=False)
            with console.capture() as capture:
                console.print(self)
            return capture.get()
        return {"md": formats.markdown, "latex": formats.latex, "csv": formats.csv}[format](self.analysis)

    def to_dict(self) -> dict[str, Any]:
        """The content of the JSON report: `cells`, `comparisons` and `standings`."""
        return formats.document(self.analysis)

    def save(self, path: PathLike, format: str | None = None) -> Path:
        """Write the report, by default in the format that the file's suffix names."""
        path = user_path(path)
        saving.write(path, saving.encoded(self.text(format or saving.format_of(path, FORMATS))))
        return path

    def save_figures(self, folder: PathLike) -> list[Path]:
        """Write every figure of the page as SVG and as PDF."""
        from noisegraph.reports import page

        paths, stems = [], set()
        for index, figure in enumerate(page.all_figures(self.analysis)):
            stem = f"{figure.name}-{index}" if figure.name.lower() in stems else figure.name
            stems.add(stem.lower())
            for kind in ("svg", "pdf"):
                paths.append(user_path(folder) / f"{stem}.{kind}")
                saving.write(paths[-1], figure.image(kind))
        return paths

    def __rich__(self) -> RenderableType:
        return terminal.report_tables(self.analysis)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return escape.framed(self.text("html"))


def report(*folders: PathLike, baseline: str | None = None, metric: str | None = None) -> Report:
    """Compare the methods in these results folders (by default, `results`).

    Args:
        baseline: The method that the others are compared with; by default `standard`, where it was run.
        metric: A test score, such as `f1`, or `detection_average_precision` or `detection_roc_auc`. By default
            accuracy, or ROC-AUC on two-class data.
    """
    metric = metric and metric.lower().replace("-", "_").removeprefix("test_")
    if metric and metric not in METRICS:
        raise InputError(f"Unknown metric '{metric}'. {suggest(metric, METRICS)}")
    cells, notices = read_cells(folders or ["results"])
    if metric and METRICS[metric][0] == "detection":
        noisy = [cell for cell in cells if cell.has_noise]
        if not noisy:
            raise InputError(f"{metric} needs runs with injected noise, and there is none. Set noise.type and rate.")
        if clean := len(cells) - len(noisy):
            notices.append(f"Cells with clean labels have no wrong label to detect, and are left out: {clean:,}.")
        cells = noisy
    # What the reader of a graph has to say, such as that it dropped a column that leaks the label.
    about_data = (
        f"{cell.dataset}: {notice}"
        for cell in cells
        for run in cell.complete.values()
        for notice in run.header.get("data_notices") or ()
    )
    notices += dict.fromkeys(about_data)
    methods = sorted({cell.method for cell in cells})
    baseline = baseline if baseline in methods else (baseline or BASELINE).lower()
    if baseline not in (BASELINE, *methods):
        raise InputError(f"The baseline '{baseline}' has no runs here. {suggest(baseline, methods)}")
    damaged = {run.problem: None for cell in cells for run in cell.runs.values() if run.state == "damaged"}
    for notice in (*notices, *damaged):
        log.warning(notice)
    return Report(Analysis(make_groups(cells, baseline, metric), baseline, notices))


def plot_run(folder: PathLike) -> list[Path]:
    """Write a complete run's training and oversmoothing figures into its folder, as PNG."""
    from noisegraph.reports import plots

    return plots.write_plots(user_path(folder))
