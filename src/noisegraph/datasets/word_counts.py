"""Telling word counts from other features.

Dividing a row by its sum removes a document's length from its word counts, but destroys a measurement. Leaving counts
as they are costs far less, so a doubtful matrix is not taken for counts.
"""

import numpy as np
from scipy.sparse import csr_array

_FEWEST_WORDS = 50
_LARGEST_SHARE = 0.2  # Of all the counts, in one column. The commonest word of English has under a tenth.
_LEAST_CORRELATION = 0.2


def are_word_counts(x: np.ndarray | csr_array) -> bool:
    """Whether N×F features are whole numbers and mostly zero, and hold neither measurements nor only categories."""
    num_nodes, width = x.shape
    filled = x != 0
    holders = filled.sum(axis=0)
    if width < _FEWEST_WORDS or not 0 < holders.sum() <= num_nodes * width / 2:
        return False
    values = x[filled] if isinstance(x, np.ndarray) else x.data
    if values.min() < 0 or (values != np.floor(values)).any():
        return False
    lengths, totals = x.sum(axis=1, dtype=np.float64), x.sum(axis=0, dtype=np.float64)
    # One-hot columns give a node one mark for each category, or fewer where some are blank.
    one_hot = values.max() == 1 and np.mean(lengths == lengths.max()) > 0.5
    if one_hot or totals.max() > _LARGEST_SHARE * totals.sum():
        return False
    common = x[:, np.flatnonzero((holders > 2 / 3 * num_nodes) & (totals > holders))]
    columns = (common if isinstance(common, np.ndarray) else common.toarray()).T
    return all(_grows_with(column, lengths - column) for column in columns)


def _grows_with(column: np.ndarray, rest: np.ndarray) -> bool:
    """A word that most documents have is more frequent in the long ones. An age or a rating is not."""
    return bool(np.cov(column, rest)[0, 1] > _LEAST_CORRELATION * column.std() * rest.std())
