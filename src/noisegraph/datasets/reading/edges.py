"""Finding the two ends of each edge in a table, which may lack a header and may have further columns."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisegraph.core.arrays import undirected
from noisegraph.core.errors import InputError
from noisegraph.datasets.reading import cells
from noisegraph.datasets.reading.ids import locate, rounding_hint, row_numbers
from noisegraph.datasets.reading.objects import matrix_for_edges
from noisegraph.datasets.reading.table import TOP, InputTable, first_full_row

IsNodeId = Callable[[pa.Array], np.ndarray]
"""A function that returns a mask of the texts that could be the id of a node."""

_ENDS = (
    ("source", "target"),
    ("source", "destination"),
    ("from", "to"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("start", "end"),
    ("u", "v"),
    ("1", "2"),
    ("a", "b"),
)
_NOT_AN_END = re.compile(r"(edge.?)?(id|index|key)|column 1|unnamed.*|weights?|w|count|value|score|time.*|type|label")
_FEW_VALUES = 20
_NUMBER = re.compile(r"[-+]?\d[\d.,]*([eE][-+]?\d+)?")


@dataclass(frozen=True, eq=False)
class EdgeList:
    """Edges by the ids of their ends.

    Attributes:
        ends: The names of the two columns of `table` that hold them.
        used_ids: Every id that occurs, once.
        pairs: 2×E positions in `used_ids`.
    """

    table: InputTable
    ends: tuple[str, str]
    used_ids: pa.Array
    pairs: np.ndarray

    def positions_in(self, ids: pa.Array, nodes: str) -> np.ndarray:
        """Return the 2×E positions of the ends in `ids`. An error calls the table of those ids `nodes`."""
        pairs = locate(self.used_ids, ids)[self.pairs]
        if len(rows := np.flatnonzero((pairs < 0).any(0))):
            unknown = self.used_ids.take(pc.unique(self.pairs.T[pairs.T < 0])).to_pylist()
            raise InputError(
                f"{self.table.where(rows)}: {len(rows):,} edge(s) name a node that {nodes} lacks: "
                f"{cells.quoted(unknown)}. Delete those edges, or add the nodes, with a blank label if it is "
                f"unknown.{rounding_hint(unknown[0])}"
            )
        return pairs


def edge_list(table: InputTable, is_node: IsNodeId) -> EdgeList:
    table = _with_header(table, is_node) if table.names is None else table
    if _is_matrix(table) and not _named_ends(table.names or ()):
        raise matrix_for_edges(table.source)
    table = _row_for_each_edge(table, is_node)
    if not len(table):
        raise InputError(f"{table.source} has no edges. It should have a row for each, with the ids of its two ends.")
    if len(table.columns) < 2:
        raise InputError(
            f"{table.where([0])}: there is only one column. An edge needs the ids of its two ends, "
            "separated by a comma, a semicolon, a tab or a space."
        )
    ends = _ends(table, is_node)
    encoded = pa.concat_arrays([cells.text(table[name]) for name in ends]).dictionary_encode()
    return EdgeList(table, ends, encoded.dictionary, encoded.indices.to_numpy().reshape(2, -1))


def simple_graph(pairs: np.ndarray, num_nodes: int) -> tuple[np.ndarray, dict[str, int]]:
    """Return the undirected 2×E edges without self-loops or repeats, and the counts of those listed and dropped."""
    edge_index = undirected(pairs[0], pairs[1], num_nodes, self_loops=False)
    listed, loops, kept = pairs.shape[1], int((pairs[0] == pairs[1]).sum()), edge_index.shape[1] // 2
    return edge_index, {"listed": listed, "self_loops": loops, "repeats": listed - loops - kept, "kept": kept}


def _with_header(table: InputTable, is_node: IsNodeId) -> InputTable:
    """Find the header, if there is one, and drop any title above the first edge.

    A header is a row above the first edge that names no node and holds no number, or the row 0, 1, … from pandas.
    """
    top = table.top
    nodes = is_node(pa.array([cell for row in top for cell in row], pa.string())).reshape(len(top), -1).sum(1)
    numbered = list(map(str, range(len(top[0]))))
    if top[0] == ["", *numbered[:-1]] or (top[0] == numbered and not is_node(row_numbers(2)).all()):
        table.notify(f"{table.where([0])}: skipped, as a header that only numbers the columns.")
        return replace(table.take(slice(1, None)), columns=[column[1:] for column in table.columns[not top[0][0] :]])
    # In a sorted list of edges, the edge 0,1 would be followed by another edge of node 0 or 1.
    if top[0] == numbered and len(top) > 1 and not {"0", "1"} & set(top[1][:2]):
        table.notify(f"{table.where([0])}: read as an edge between 0 and 1. If it is a header, write source,target.")
    first_edge = int((nodes >= 2).argmax()) if (nodes >= 2).any() else len(top)
    # Words such as "from" and "to" can be ids of nodes. At the top of the file, they are still taken for a header.
    named = [i for i, row in enumerate(top[: first_edge + 1]) if _named_ends(row, in_full=nodes[i] > 0)]
    textual = [
        i
        for i, row in enumerate(top[:first_edge])
        if not nodes[i] and sum(map(bool, row)) >= 2 and not any(map(_NUMBER.fullmatch, row))
    ]
    gaps = np.flatnonzero(np.diff(table.lines[: max(textual, default=0) + 1]) > 1)
    if rows := named or [i for i in textual if i > gaps.max(initial=-1)]:
        if nodes[rows[0]] >= 2:
            table.notify(f"{table.where(rows[:1])}: read as the header. If it is an edge, put source,target above it.")
        return table.under_header(rows[0])
    if start := min(first_full_row(top), first_edge, *(i for i in range(len(top)) if nodes[i] or all(top[i][:2]))):
        table.notify(f"{table.where(range(start))}: skipped, being above the first edge.")
    body = table.take(slice(start, None))
    return replace(body, columns=[column for column in body.columns if cells.filled(column).any()])


def _named_ends(names: Sequence[str], in_full: bool = False) -> tuple[int, int] | None:
    """Return the positions of two names such as source and target, from_id and to_id, or node1 and node2.

    With `in_full`, one-character names such as u and v do not count.
    """
    bare = [re.sub(r"node|vertex|id|[\W_]", "", cells.fold(name)) for name in names]
    for pair in _ENDS:
        if set(pair) <= set(bare) and not any(_NUMBER.fullmatch(names[bare.index(end)]) for end in pair):
            return None if in_full and len(pair[0]) == 1 else (bare.index(pair[0]), bare.index(pair[1]))
    return None


def _is_matrix(table: InputTable) -> bool:
    """Whether the table looks like an adjacency matrix: square, apart from any names, and with many zeros."""
    if len(table) < 5 or abs(len(table) - len(table.columns)) > 1:
        return False
    return bool(np.mean([cells.matching(cells.text(c), r"^0(\.0*(e\+0+)?)?$") for c in table.columns[:TOP]]) > 0.3)


def _row_for_each_edge(table: InputTable, is_node: IsNodeId) -> InputTable:
    """Convert adjacency lists, or an edge_index saved as two long lines, to a row for each edge."""
    if len(table.columns) == 2 and cells.is_list(table.columns[1]):
        rows, neighbours = pc.list_parent_indices(table.columns[1]).to_numpy(), table.columns[1].flatten()
        return replace(table, columns=[table.columns[0].take(rows), neighbours], lines=table.lines[rows])
    if any(table.names or ()) or len(table.columns) < 3:
        return table
    count, transposed = len(table), len(table) == 2 and len(table.columns) > 3
    if not transposed and (cells.filled(table.columns[-1]).all() or len(table.columns[0].unique()) < count):
        return table
    texts = pa.concat_arrays(list(map(cells.text, table.columns)))
    present = np.flatnonzero(cells.filled(texts))
    if not is_node(texts.take(present)).all():
        return table
    if transposed and len(present) == len(texts):
        one, other = present[0::2], present[1::2]
    else:
        other = present[present >= count]
        one = other % count
        table.notify(f"{table.source}: each {table.unit} is read as a node followed by its neighbours.")
    return replace(table, columns=[texts.take(one), texts.take(other)], lines=table.lines[other % count], names=None)


def _ends(table: InputTable, is_node: IsNodeId) -> tuple[str, str]:
    """Choose the two columns with the ends: by name, or else as those with by far the most distinct node ids."""
    names, has_header = list(table.named), any(table.names or ())
    if len(names) == 2:
        return names[0], names[1]
    if pair := _named_ends(table.names or ()):
        return names[pair[0]], names[pair[1]]
    some = {name: cells.text(cells.sample(column)) for name, column in table.named.items()}
    num_ids = {name: len(values.unique()) for name, values in some.items() if is_node(values).mean() > 0.5}
    if has_header:  # Small weights and row numbers can look like node ids, so rule them out by name.
        likely = {name: count for name, count in num_ids.items() if not _NOT_AN_END.fullmatch(cells.fold(name))}
        num_ids = num_ids if list(num_ids) == names[:2] and cells.fold(names[0]) == "id" else likely
    elif _counts_rows(table.columns[0]) and len(num_ids.keys() - names[:1]) > 1:
        # The first column may number the edges. If those numbers are all nodes, it may just as well be the first end of
        # each edge, as in a tree.
        if is_node(some[names[0]]).all():
            raise _unclear(table)
        num_ids.pop(names[0], None)
    ranked = sorted(num_ids, key=num_ids.__getitem__, reverse=True)
    most, second, third, *_ = *sorted(num_ids.values(), reverse=True), 0, 0, 0
    # A column with few values, such as a rating, must not be taken for an end just because the true end names nodes
    # that the node table lacks.
    if second >= 4 * third and (second > _FEW_VALUES or 4 * second > most):
        one, other = sorted(ranked[:2], key=names.index)
    elif not has_header:
        one, other, *_ = num_ids if len(num_ids) > 2 else names
    else:
        raise _unclear(table)
    if not has_header and [one, other] != names[:2]:
        table.notify(f"{table.source}: {one} and {other} are taken for the ends. If not, name those source and target.")
    return one, other


def _unclear(table: InputTable) -> InputError:
    return InputError(
        f"{table.source}: it is unclear which two of {cells.quoted(list(table.named), 10)} hold the ids of an "
        "edge's ends. Name them source and target, in a header."
    )


def _counts_rows(column: pa.Array) -> bool:
    texts, numbers = cells.text(column), row_numbers(len(column) + 1)
    return texts.equals(numbers[:-1]) or texts.equals(numbers[1:])
