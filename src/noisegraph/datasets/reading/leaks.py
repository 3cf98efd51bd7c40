"""Removing label leaks, which are features that copy the label, and telling the user which they were.

With such a feature, a model would score well on any labels, and an audit would confirm every wrong one.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy.sparse import csr_array

from noisegraph.datasets.reading import cells, encoders
from noisegraph.datasets.reading.column_leaks import COPY_ERRORS, mismatch_rate
from noisegraph.datasets.reading.column_types import COPY, TypedColumn
from noisegraph.datasets.reading.feature_leaks import leaking
from noisegraph.datasets.reading.labels import Labels


def without_leaks(columns: Sequence[TypedColumn], labels: Labels, notices: list[str]) -> list[TypedColumn]:
    """Return the columns without the features that copy the label, and add a notice about each removal."""
    copies = _jointly_leaking(columns, labels)
    columns = [c if _is_scalar(c) else _without_leaking_features(c, labels) for c in columns]
    columns = [_marked_as_copy(c) if c in copies else c for c in columns]
    notices += [f"{column.source}: {column.notice}" for column in columns if column.notice]
    for source in dict.fromkeys(column.source for column in columns):
        if names := [column.name for column in columns if column.source == source and column.kind == COPY[0]]:
            verb = "is a copy of the label, and is" if len(names) == 1 else "are copies of the label, and are"
            notices.append(f"{source}: {cells.quoted(names, 8)} {verb} left out of the features.")
    return columns


def _is_scalar(column: TypedColumn) -> bool:
    """Whether the column is one number or one flag, and so could be one column of a one-hot encoded label."""
    return column.kind in ("number", "date") or (column.kind == "category" and column.width <= 2)


def _jointly_leaking(columns: Sequence[TypedColumn], labels: Labels) -> set[TypedColumn]:
    # Take one feature from each column. A number's second feature only marks its blanks, and a flag's first feature is
    # the opposite of its last.
    blocks = {
        column: column.block[:, :1] if isinstance(column.block, np.ndarray) else column.block[:, -1:]
        for column in columns
        if column.block is not None and _is_scalar(column)
    }
    if not blocks:
        return set()
    leaks = leaking(encoders.concatenate(list(blocks.values())), labels, [c.name for c in blocks], "columns")
    return set(compress(blocks, leaks))


def _without_leaking_features(column: TypedColumn, labels: Labels) -> TypedColumn:
    if (block := column.block) is None:
        return column
    leaks = leaking(block, labels, column.terms, column.kind)
    kept = np.flatnonzero(~leaks).tolist()
    rest = block[:, kept] if leaks.any() else block
    terms = [column.terms[i] for i in kept] if column.terms else []
    if (leaks.any() and not abs(rest).sum()) or _is_a_copied_category(rest, terms, labels):
        return _marked_as_copy(column)
    if not leaks.any():
        return column
    found = np.flatnonzero(leaks).tolist()
    what = cells.quoted([column.terms[i] for i in found] if column.terms else found, 8)
    what = what if column.terms else "the numbers at " + what.replace("'", "") + " (counting from 0)"
    notice = f"in '{column.name}', the label is given away by {what}. That part is left out of the features."
    return replace(column, block=rest, terms=terms, detail=f"without {what}, as a copy of the label", notice=notice)


def _is_a_copied_category(block: encoders.FeatureBlock, names: Sequence[str], labels: Labels) -> bool:
    """Whether the block has one item for each node, as a category has, and would be a copy if read as one."""
    if isinstance(block, np.ndarray) and np.count_nonzero(block) > len(block):
        return False
    block = csr_array(block, dtype=np.float32)
    if block.nnz < 2 or np.diff(block.indptr).max() > 1 or np.ptp(block.data):
        return False
    codes = np.full(block.shape[0], -1)
    codes[np.diff(block.indptr) > 0] = block.indices
    return mismatch_rate(names or [""] * block.shape[1], codes, labels) <= COPY_ERRORS


def _marked_as_copy(column: TypedColumn) -> TypedColumn:
    return TypedColumn(column.source, column.name, *COPY)
