"""Telling word counts from other features.

Dividing a row by its sum removes a document's length from its word counts, but destroys a measurement. Leaving counts
as they are costs far less, so a doubtful matrix is not taken for counts.
"""

import numpy as np
from scipy.sparse import csr_array

_FEWEST_WORDS = 50
_LARGEST_SHARE = 0.2  # The most of all counts that one column may hold. The commonest English word has under a tenth.
_LEAST_CORRELATION = 0.2


def are_word_counts(x: np.ndarray | csr_array) -> bool:
    """Whether N×F features are whole numbers and mostly zero, and hold neither measurements nor only categories."""
    num_nodes, width = x.shape
    filled = x != 0
    frequency = filled.sum(axis=0)
    if width < _FEWEST_WORDS or not 0 < frequency.sum() <= num_nodes * width / 2:
        return False
    values = x[filled] if isinstance(x, np.ndarray) else x.data
    if values.min() < 0 or (values != np.floor(values)).any():
        return False
    lengths, totals = x.sum(axis=1, dtype=np.float64), x.sum(axis=0, dtype=np.float64)
    # With one-hot categories most nodes have the same number of ones, and only those with blanks have fewer.
    one_hot = values.max() == 1 and np.mean(lengths == lengths.max()) > 0.5
    if one_hot or totals.max() > _LARGEST_SHARE * totals.sum():
        return False
    common = x[:, np.flatnonzero((frequency > 2 / 3 * num_nodes) & (totals > frequency))]
    columns = (common if isinstance(common, np.ndarray) else common.toarray()).T
    return all(_grows_with(column, lengths - column) for column in columns)


def _grows_with(column: np.ndarray, rest: np.ndarray) -> bool:
    """Whether a column rises with the rest of its row, as a common word does in longer texts and an age does not."""
    return bool(np.cov(column, rest)[0, 1] > _LEAST_CORRELATION * column.std() * rest.std())
