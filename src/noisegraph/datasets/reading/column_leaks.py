"""Whether a column with one value for each node copies the label. It would let each label vouch for itself."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from string import ascii_lowercase, digits
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from noisegraph.datasets.reading.encoders import IDEOGRAPH, LETTER
from noisegraph.datasets.reading.labels import Labels

COPY_ERRORS, NEAR_COPY_ERRORS = 0.1, 0.2
CLASS_NAME_ERRORS = 0.2
"""A column that uses the label's very words is a copy even if this share of its rows name another class."""

ONE_WAY_ERRORS = 0.02
_FEW_LABELS = 20  # With fewer, a column can follow the labels by chance.
_CODES_PER_CLASS = 5  # A number with more values than this, in one range for each class, is a measurement.


class _Crossed(NamedTuple):
    """The pairs of a column's value and a class that occur, and the number of nodes with each."""

    values: np.ndarray
    classes: np.ndarray
    counts: np.ndarray


def copy_errors(names: Sequence[str], codes: np.ndarray, labels: Labels, *, ordered: bool = False) -> float:
    """How far a column is from being a copy of the label, from 0 to 1.

    Args:
        names: The column's different values, as `cells.category_key` spells them.
        codes: The number of each node's value, or −1 for a blank.
        ordered: Whether the values are numbers, in ascending order.
    """
    if repeats_class_names(names, codes, labels):
        return 0.0
    labelled, num_classes = labels.codes >= 0, len(labels.classes)
    pairs, counts = np.unique((codes[labelled] + 1) * num_classes + labels.codes[labelled], return_counts=True)
    with_blanks = _Crossed(*np.divmod(pairs, num_classes), counts)  # Value 0 is the blank, which may be the clue.
    filled = _Crossed(*(part[with_blanks.values > 0] for part in with_blanks))
    measured = ordered and _is_measurement(filled)
    return min(_errors(part, measured) for part in ([filled, with_blanks] if with_blanks.values[0] == 0 else [filled]))


def _is_measurement(filled: _Crossed) -> bool:
    """Whether the classes lie in ranges of many values. The codes of a class are few, or scattered among others."""
    values, classes, counts = filled
    by_count = np.lexsort((-counts, values))
    commonest = classes[by_count[np.unique(values[by_count], return_index=True)[1]]]
    return len(commonest) > _CODES_PER_CLASS * int(np.count_nonzero(np.diff(commonest)) + 1)


def _errors(crossed: _Crossed, measured: bool) -> float:
    """0 if either of column and label follows from the other, and otherwise the worse of the two guesses.

    If the label follows from a measurement, that may merely separate the classes, so it is only a near copy.
    """
    values, classes, counts = crossed
    if (total := counts.sum()) < 4:
        return 1.0
    forth, back = _unexplained(values, classes, counts), _unexplained(classes, values, counts)
    if total >= _FEW_LABELS and min(forth, back) <= ONE_WAY_ERRORS:
        return NEAR_COPY_ERRORS if measured else 0.0
    return max(forth, back)


def _unexplained(cause: np.ndarray, effect: np.ndarray, counts: np.ndarray) -> float:
    """The errors in guessing `effect` from `cause`, relative to those without it (1 − Goodman and Kruskal's λ).

    Values of `cause` that occur once explain anything, so they do not count, and most must occur more often.
    """
    shared = counts * (np.bincount(cause, counts)[cause] > 1)
    total = shared.sum()
    blind = total - np.bincount(effect, shared).max()
    if 2 * total < counts.sum() or blind < max(2, min(10, total / 10)):
        return 1.0
    hits = np.zeros(cause.max() + 1, shared.dtype)
    np.maximum.at(hits, cause, shared)
    return float((total - hits.sum()) / blind)


def repeats_class_names(names: Sequence[str], codes: np.ndarray, labels: Labels) -> bool:
    """Whether it mostly holds the label's very word, as an older version of the label column or a path does."""
    rows = np.flatnonzero((codes >= 0) & (labels.codes >= 0))
    if not len(rows):
        return False
    named, classes = classes_named(names, labels), labels.codes[rows]
    hits = named[codes[rows], classes] > 0
    blind = len(rows) - np.bincount(classes).max()  # Always naming a large class is no copy.
    selective = np.diff(named.indptr)[codes[rows]].mean() <= max(1, 0.7 * len(labels.classes))  # Nor is naming all.
    return bool(selective and (~hits).sum() <= min(CLASS_NAME_ERRORS * len(rows), blind / 2))


def classes_named(names: Sequence[str], labels: Labels) -> csr_array:
    """Names × classes, with 1 where a name is the class's, or has a word that only this class has."""
    code_of = labels.code_of
    if len(code_of) == 2 and code_of.keys() & {"true", "yes", "y", "1"}:  # Any flag has those values.
        code_of = {}
    uses = Counter(word for name in code_of for word in set(_words(name)))
    owner = {word: code for name, code in code_of.items() for word in _words(name) if uses[word] == 1}
    named = [
        (i, code)
        for i, name in enumerate(names)
        for code in ({code_of[name]} if name in code_of else {owner[word] for word in _words(name) if word in owner})
    ]
    return csr_array((np.ones(len(named)), np.array(named, int).reshape(-1, 2).T), (len(names), len(labels.classes)))


def without_classes(names: Sequence[str], labels: Labels) -> list[str]:
    """Each name less the words of all classes. As in a text, a lone letter or digit is no word."""
    taken = {word for name in labels.code_of for word in _words(name)} | set(ascii_lowercase + digits)
    return [" ".join(word for word in _words(name) if word not in taken) for name in names]


def _words(name: str) -> list[str]:
    """A number with a sign or a decimal point is one word, so that 2.5 does not name the class 2."""
    plain = unicodedata.normalize("NFKD", name.casefold()).replace("_", " ")
    return re.findall(rf"^-[\d.]+$|\d+\.\d+|[{IDEOGRAPH}]|{LETTER}+", plain)
