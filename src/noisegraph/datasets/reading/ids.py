"""Finding the node table's header and its id column, and matching the ids that other tables use."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisegraph.core.errors import InputError
from noisegraph.datasets.reading import cells
from noisegraph.datasets.reading.table import InputTable, first_full_row

_ASK_FOR_ID = "Name it with --id (`id` in a config or in Python)."

_FRACTION = r"^-?\d*[.,]\d*[1-9]0*([eE]-\d+)?$"
_EXPONENT = r"^\d(\.\d+)?e\+(0\d|1[0-4])$"  # A whole number from R or np.savetxt, short enough to be exact.
_ROUNDED = r"^\d([.,]\d+)?(E\+[12]\d|e\+(1[5-9]|2\d))$"


def with_header(table: InputTable, label: str) -> InputTable:
    """Find the header of the node table, which is the row that names the label column."""
    if table.names is None:
        top = [[name.removeprefix("# ") for name in row] for row in table.top]
        naming = [i for i, row in enumerate(top) if cells.fold(label) in map(cells.fold, row)]
        # Several rows match if a class has the same name as its column, so take the fullest. The first cell does not
        # count, because pandas leaves it blank in a header.
        table = table.under_header(max(naming, key=lambda i: sum(map(bool, top[i][1:])), default=first_full_row(top)))
    if not len(table):
        raise InputError(f"{table.source} has a header and no rows. It should have a row for each node.")
    return table


def candidates(table: InputTable, chosen: str | None, label: str | None = None) -> dict[str, pa.Array]:
    """Return, as text, the columns that could be the id: those with few repeats that are not measurements."""
    if chosen is not None:
        name = table.find(chosen, "the id")
        return {name: cells.text(table[name])}
    found = {}
    for place, (name, column) in enumerate(table.named.items()):
        if name != label and not cells.is_list(column):
            some = cells.text(cells.sample(column))
            varied = 2 * len(some.unique()) >= len(some)
            # The first column may hold ids that look like fractions, as arXiv's do.
            measured = place > 0 and cells.matching(some, _FRACTION).mean() >= 0.5
            if cells.named_like_id(name) or (varied and not measured):
                found[name] = cells.text(column)
    return found


def locate(used_ids: pa.Array, ids: pa.Array) -> np.ndarray:
    """Return the position of each of `used_ids` in `ids`, or −1 if it is not there.

    Failing an exact match, `12.0` and `1.2e+01` match `12`, and composed accents match decomposed ones.
    """
    found = cells.index_in(used_ids, ids)
    missing = np.flatnonzero(found < 0)
    if len(missing):
        found[missing] = cells.index_in(_normalize_ids(used_ids.take(missing)), _normalize_ids(ids))
    found[~cells.filled(used_ids)] = -1
    return found


def choose(table: InputTable, options: Mapping[str, pa.Array], used_ids: pa.Array, other: str) -> str | None:
    """Choose the column with the ids that the table called `other` uses, or None if it uses row numbers from 0."""
    covered = {name: int((locate(used_ids, ids) >= 0).sum()) for name, ids in options.items()}
    named = [name for name in options if cells.named_like_id(name)]
    best = max(covered.values(), default=0)
    if best < len(used_ids) and all(2 * covered[name] < len(used_ids) for name in named):
        rows = locate(used_ids, row_numbers(len(table)))
        if rows.min() == 0:
            return None
    if 2 * best < len(used_ids) and not any(covered[name] for name in named):
        raise InputError(
            f"No column of {table.source} holds the nodes that {other} names, such as "
            f"{cells.quoted(used_ids[:3].to_pylist())}. The two should spell the ids alike. {_ASK_FOR_ID}"
        )
    # Keep all columns that match nearly as well as the best. Otherwise one wrong edge could make a column of row
    # numbers win over the true id.
    near = _different([name for name in (*named, *options) if covered[name] >= min(0.9 * best, best - 1)], options)
    near = [name for name in near if 2 * covered[name] > best]
    full, likely = [name for name in near if covered[name] == len(used_ids)], [name for name in near if name in named]
    for few in (near, [name for name in full if name in likely or not likely], [] if full else likely):
        if len(few) == 1:
            return few[0]
    raise InputError(f"In {table.source}, any of {cells.quoted(near)} could be the id that {other} uses. {_ASK_FOR_ID}")


def row_numbers(count: int) -> pa.Array:
    return pa.array(np.arange(count)).cast(pa.string())


def one_row_each(table: InputTable, id_name: str, label: str, used_ids: pa.Array) -> InputTable:
    """Drop the rows that repeat a node, and those that describe no node, such as a line of totals."""
    ids, labels = cells.text(table[id_name]), cells.text(table[label])
    blank, labelled = ~cells.filled(ids), cells.filled(labels)
    if len(rows := np.flatnonzero(blank & labelled)):
        raise InputError(
            f"{table.where(rows)}: the label is {cells.quoted(labels.take(rows[:1]).to_pylist())}, but the id, "
            f"'{id_name}', is blank. Fill it in, or delete the row."
        )
    remarks = np.flatnonzero(cells.matching(ids, r"(?i)^(# |(grand |sub)?totals?:?$|sum$)") & ~labelled)
    strays = np.union1d(np.flatnonzero(blank), remarks[locate(ids.take(remarks), used_ids) < 0])
    if len(strays):
        table.notify(f"{table.where(strays)}: skipped, having neither a label nor the id of a node.")
        return one_row_each(table.without(strays), id_name, label, used_ids)

    first = cells.index_in(ids, ids)
    repeats = np.flatnonzero(first != np.arange(len(ids)))
    pairs = zip(repeats, labels.take(repeats).to_pylist(), labels.take(first[repeats]).to_pylist(), strict=True)
    if clashes := [row for row, one, other in pairs if cells.category_key(one) != cells.category_key(other)]:
        row = clashes[0]
        raise InputError(
            f"{table.where(clashes)}: {len(clashes):,} row(s) repeat an id with another label. The node "
            f"'{ids[row]}' is '{labels[row]}' there and '{labels[first[row]]}' in {table.unit} "
            f"{table.lines[first[row]]}. Keep one row for each node.{rounding_hint(ids[row].as_py())}"
        )
    if len(rounded := np.flatnonzero(cells.matching(ids, _ROUNDED))):
        example = ids[rounded[0]].as_py()
        complaint = f"{table.where(rounded)}: the id is '{example}'.{rounding_hint(example)}"
        if np.isin(repeats, rounded).any():
            raise InputError(f"{complaint} Different nodes now share an id.")
        table.notify(complaint)
    if len(repeats):
        table.notify(f"{table.where(repeats)}: skipped, as repeats of an id. Each node keeps its first row.")
    return table.without(repeats)


def rounding_hint(node: str) -> str:
    hint = " A spreadsheet or a column of floats seems to have rounded long ids: export them again, as text."
    return hint if re.match(_ROUNDED, node) else ""


def _different(names: Sequence[str], options: Mapping[str, pa.Array]) -> list[str]:
    """Drop the names of columns whose values equal those of an earlier column."""
    return [name for i, name in enumerate(names) if not any(options[name].equals(options[o]) for o in names[:i])]


def _normalize_ids(ids: pa.Array) -> pa.Array:
    ids = pc.replace_substring_regex(ids, r"^(-?\d{1,15})\.0+$", r"\1")
    if (powers := cells.matching(ids, _EXPONENT)).any():
        ids = pc.replace_with_mask(ids, pa.array(powers), cells.text(ids.filter(powers).cast(pa.float64())))
    if pc.all(pc.string_is_ascii(ids), min_count=0).as_py():
        return ids
    return pa.array([unicodedata.normalize("NFC", node).replace("\xa0", " ") for node in ids.to_pylist()], pa.string())
