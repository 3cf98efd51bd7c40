"""An audit as one HTML page, whose size does not grow with the graph."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisegraph.auditing.findings import Findings
from noisegraph.datasets.reading import cells
from noisegraph.reports.rendering import render

MOST_LISTED = 1000
_FEWEST_LISTED = 25
_WORTH_A_LOOK = 0.2  # The score from which a label is listed though it is not flagged.
# The most that the page shows of each: a suspect's neighbours, the classes in the matrix (those with the most flagged
# labels), the commonest confusions, and the input's columns.
_NEIGHBOURS, _CLASSES, _CONFUSIONS, _COLUMNS = 12, 10, 8, 60


class Confusion(NamedTuple):
    given: int
    suggested: int
    nodes: int


def html(findings: Findings, summary: Mapping[str, Any]) -> str:
    flagged, confusions = findings.flagged, np.zeros((summary["classes"],) * 2, np.int64)
    np.add.at(confusions, (findings.labels[flagged], findings.alternatives[flagged]), 1)
    return render(
        "audit.html",
        search=[Path(__file__).with_name("templates")],
        summary=summary,
        headline=headline(summary),
        verdict=verdict(summary),
        size=findings.graph.account()[0],
        label=next(column for column in summary["columns"] if column["read_as"] == "label"),
        confusions=_commonest(confusions),
        shown=np.sort(np.argsort(-confusions.sum(0) - confusions.sum(1), kind="stable")[:_CLASSES]).tolist(),
        listing=_listing(findings) | {"classes": summary["class_names"]},
        most_columns=_COLUMNS,
        basename=lambda source: Path(source).name,
    )


def headline(summary: Mapping[str, Any]) -> str:
    if not summary["better_than_chance"]:
        return "These labels cannot be checked"
    flagged, labelled = summary["flagged"], summary["labelled"]
    count = f"{flagged:,}" if flagged else "None"
    return f"{count} of {labelled:,} labels {'look' if flagged > 1 else 'looks'} wrong"


def verdict(summary: Mapping[str, Any]) -> str:
    held_out, rate = summary["held_out"], summary["estimated_noise_rate"]
    if rate is None:
        return (
            "The graph and the features predict the labels little better than chance, so nothing is flagged. "
            f"The ROC-AUC is {held_out['roc_auc']:.2f}, where chance gives 0.50 and {summary['labelled']:,} labels "
            f"need {held_out['roc_auc_needed']:.2f}. This says nothing about whether the labels are right."
        )
    return (
        f"The estimated share of wrong labels is {rate:.1%}, or about {rate * summary['labelled']:,.0f}, "
        "counting those too uncertain to flag."
    )


def _commonest(confusions: np.ndarray) -> list[Confusion]:
    pairs = (
        divmod(int(place), len(confusions)) for place in np.argsort(-confusions, axis=None, kind="stable")[:_CONFUSIONS]
    )
    return [Confusion(*pair, int(confusions[pair])) for pair in pairs if confusions[pair]]


def _listing(findings: Findings) -> dict[str, Any]:
    """The data for the page's script: the first suspects, and one table of those nodes and their shown neighbours."""
    doubted = max(_FEWEST_LISTED, int((findings.scores >= _WORTH_A_LOOK).sum()))
    count = min(doubted, MOST_LISTED, len(findings.nodes)) if findings.signal.found else 0
    graph, nodes, degrees = findings.graph, findings.nodes[:count], findings.degrees
    around = [_some_neighbours(findings, row) for row in range(count)]
    mentioned = np.unique(np.concatenate([nodes, *around]))
    fields = {name: _short(column.take(nodes), 300) for name, column in graph.descriptions.items()}
    suspects = [
        {
            "node": int(mentioned.searchsorted(node)),
            "label": cells.to_str(graph.labels.given[node]),
            "alternative": int(findings.alternatives[row]),
            "score": round(float(findings.scores[row]), 4),
            "flagged": bool(findings.flagged[row]),
            "degree": int(degrees[row]),
            "votes": [
                *findings.neighbour_labels[row, [findings.labels[row], findings.alternatives[row]]].tolist(),
                int(findings.neighbour_labels[row].sum()),
            ],
            "around": mentioned.searchsorted(around[row]).tolist(),
            "fields": [values[row] for values in fields.values()],
        }
        for row, node in enumerate(nodes)
    ]
    return {
        "suspects": suspects,
        "fields": list(fields),
        "ids": list(map(cells.to_str, graph.ids[mentioned])),
        "titles": [] if graph.titles is None else _short(graph.titles.take(mentioned), 80),
        "labels": graph.labels.codes[mentioned].tolist(),
    }


def _some_neighbours(findings: Findings, row: int) -> np.ndarray:
    """Neighbours in order of their label, evenly thinned, so that each label keeps about its share."""
    adjacency, node = findings.adjacency, findings.nodes[row]
    neighbours = adjacency.indices[adjacency.indptr[node] : adjacency.indptr[node + 1]]
    labels = findings.graph.labels.codes[neighbours]
    ordered = neighbours[
        np.lexsort((labels, labels < 0, labels != findings.labels[row], labels != findings.alternatives[row]))
    ]
    shown = min(len(ordered), _NEIGHBOURS)
    return ordered[((np.arange(shown) + 0.5) * len(ordered) / max(shown, 1)).astype(np.int64)]


def _short(column: pa.Array, most: int) -> list[str]:
    texts = pc.utf8_slice_codeunits(cells.text(column), 0, most + 1).to_pylist()
    return [text if len(text) <= most else text[:most] + "…" for text in texts]
