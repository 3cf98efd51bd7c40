"""What `noisegraph.audit` returns."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from noisegraph._version import __version__
from noisegraph.auditing import output, page, tables
from noisegraph.auditing.findings import Findings
from noisegraph.datasets.reading import cells
from noisegraph.reports.escape import framed

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """The tables of an audit. A notebook shows it as the report.

    Attributes:
        inputs: The files that it was made from.
    """

    findings: Findings
    method: str
    seed: int
    inputs: Sequence[Path]

    @cached_property
    def suspects(self) -> "pd.DataFrame":
        """Every labelled node, most suspect first. The index is the node's position in the input."""
        return _frame(tables.suspects(self.findings), self.findings.nodes)

    @cached_property
    def predictions(self) -> "pd.DataFrame":
        """Every node's likeliest class, in the order of the input."""
        return _frame(tables.predictions(self.findings))

    @cached_property
    def transition(self) -> "pd.DataFrame":
        """The chance that a node of the row's class carries the column's label. NaN if there is no signal."""
        import pandas as pd

        classes = self.findings.graph.labels.classes.tolist()
        rows, columns = pd.Index(classes, name="true class"), pd.Index(classes, name="given label")
        return pd.DataFrame(self.summary["transition_matrix"], rows, columns, dtype=float)

    @cached_property
    def columns(self) -> "pd.DataFrame":
        """How each column was read."""
        import pandas as pd

        return pd.DataFrame(self.summary["columns"])

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The counts, the estimated noise rate and the notices, as in summary.json."""
        made = {"format": output.FORMAT, "version": __version__, "method": self.method, "seed": self.seed}
        return made | tables.summary(self.findings)

    def html(self) -> str:
        """The report, as one HTML page that works offline."""
        return page.html(self.findings, self.summary)

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write suspects.csv, predictions.csv, report.html and summary.json."""
        folder = Path(folder)
        output.check_folder(folder, self.inputs)
        contents = {
            output.SUSPECTS: output.csv_bytes(tables.suspects(self.findings)),
            output.PREDICTIONS: output.csv_bytes(tables.predictions(self.findings)),
            output.REPORT: self.html().encode(errors="replace"),
        }
        output.write(folder, contents, self.summary)
        return [folder / name for name in output.FILES]

    def __repr__(self) -> str:
        return f"{page.headline(self.summary)}. {page.verdict(self.summary)}"

    def _repr_html_(self) -> str:
        return framed(self.html())


def _frame(columns: tables.Columns, index: np.ndarray | None = None) -> "pd.DataFrame":
    import pandas as pd

    arrays = {name: c if isinstance(c, np.ndarray) else cells.array(c) for name, c in columns.items()}
    return pd.DataFrame(arrays, index).infer_objects()
