"""Which features of an encoded block give the label away.

A marker is a yes-or-no fact about a node: that a feature has a certain value, or that it is not zero. A feature with
many different values is a measurement, and its values are no markers. Every test counts markers by class in one sparse
product, so the cost is linear in the non-zeros.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, hstack

from noisegraph.datasets.reading.column_leaks import CLASS_NAME_ERRORS, COPY_ERRORS, ONE_WAY_ERRORS, classes_named
from noisegraph.datasets.reading.encoders import FeatureBlock
from noisegraph.datasets.reading.labels import Labels

_ROWS_PER_CLASS = 2000  # More would change no verdict.
_LEAST_RECALL = 0.3  # Honest words can be peculiar to a class, but they are rarer in it than this, or have rivals.
# One class's marker may be this impure, if those of all classes together are pure. Stricter searches then find a
# sparse copy that commoner honest words hide.
_MEMBER_ERRORS = (0.3, 0.1, 0.02)
_EVIDENCE = 10  # Chance must explain a finding less than once in e to this power.


class _Markers(NamedTuple):
    """The markers of some nodes.

    Attributes:
        held: Nodes × markers, with 1 where a node has a marker.
        feature: The feature that each marker is about.
        exact: Whether each marker stands for one value of its feature, and not for any but zero.
    """

    held: csr_array
    feature: np.ndarray
    exact: np.ndarray


def leaking(block: FeatureBlock, labels: Labels, names: Sequence[str] = (), kind: str = "") -> np.ndarray:
    """Whether each feature copies the label, alone or together with others.

    Args:
        names: The word, item or column behind each feature, if there is one.
        kind: How the column was read, or "columns" if each feature comes from a column of its own.
    """
    rows = _sample(labels.codes)
    block, classes = block[rows], labels.codes[rows]
    held, feature, exact = _markers(block.sign() if kind == "text" else block, len(labels.classes), kind != "columns")
    leaks = np.zeros(block.shape[1], bool)
    if not held.nnz:
        return leaks
    family = None
    if len(names):
        # A column that is named after a class and has many values is a measurement, such as `sport_minutes`.
        flags = np.bincount(feature)[feature] <= 3 if kind == "columns" else np.ones(len(feature))
        named = csr_array(classes_named(names, labels)[feature].multiply(flags[:, None]))
        family = _named_family(held, classes, named, kind)
    while family is not None or (family := _best_family(held, classes, feature, ~leaks[feature])) is not None:
        leaks[feature[family.nonzero()[0]]] = True
        # What follows from the markers goes with them, such as the second word of a class's name.
        said = (held @ family).sign()
        clear = np.flatnonzero(said.sum(axis=1) == 1)
        leaks[feature[exact & _follows(held[clear], said[clear].indices)]] = True
        family = None
    if kind != "category":  # One value of an honest category can coincide with a class.
        leaks[feature[exact & _follows(held, classes)]] = True
    return leaks


def _sample(codes: np.ndarray) -> np.ndarray:
    """The labelled nodes in random order, with no more than `_ROWS_PER_CLASS` of a class."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(codes >= 0))
    order = np.argsort(codes[rows], kind="stable")
    classes = codes[rows[order]]
    return rows[np.sort(order[np.arange(len(rows)) - classes.searchsorted(classes) < _ROWS_PER_CLASS])]


def _markers(block: FeatureBlock, num_classes: int, non_zero: bool) -> _Markers:
    most, features = 2 * num_classes + 2, np.arange(block.shape[1])
    if isinstance(block, np.ndarray):  # The first rows show which features are measurements that are seldom zero.
        top = np.sort(block[: 10 * most + 200], axis=0)
        features = features[((top[1:] != top[:-1]).sum(0) < most) | ((top == 0).mean(0) > 0.2)]
        block = block[:, features]
    block = csr_array(block, dtype=np.float32)
    block.sum_duplicates()
    block.eliminate_zeros()
    encoded = pa.array(block.indices.astype(np.int64) << 32 | block.data.view(np.uint32)).dictionary_encode()
    owner = encoded.dictionary.to_numpy() >> 32
    ones = np.ones(block.nnz, np.float32)
    values = csr_array((ones, encoded.indices.to_numpy(), block.indptr), (block.shape[0], len(owner)))
    variety, holders = (np.bincount(of, minlength=len(features)) for of in (owner, block.indices))
    coded = np.flatnonzero(variety[owner] <= most)
    zero = np.flatnonzero((variety <= most) & (4 * holders >= block.shape[0]))  # Here zero may be a code too.
    varied = np.flatnonzero((variety > 1) & non_zero)  # Such as a one-hot label in rows that were then normalised.
    held = hstack([values[:, coded], csr_array(block[:, zero].toarray() == 0), block[:, varied] != 0], "csr", "float32")
    feature = features[np.concatenate([owner[coded], zero, varied])]
    return _Markers(held, feature, np.arange(len(feature)) < len(coded) + len(zero))


def _pairs(first: np.ndarray, second: np.ndarray, shape: tuple[int, int]) -> csr_array:
    return csr_array((np.ones(len(first), np.float32), (first, second)), shape)


def _counted(held: csr_array, classes: np.ndarray, num_classes: int) -> csr_array:
    """Markers × classes: the number of nodes with both."""
    return csr_array((_pairs(classes, np.arange(len(classes)), (num_classes, len(classes))) @ held).T)


def _follows(held: csr_array, classes: np.ndarray) -> np.ndarray:
    """Whether each marker is held by nearly all nodes of some classes, and by nearly no others."""
    sizes = np.bincount(classes, minlength=1)
    counts = _counted(held, classes, len(sizes)).tocoo()
    counts.data *= sizes[counts.col] > 1  # Any marker follows a class of one node.
    errors = np.bincount(counts.row, np.minimum(counts.data, sizes[counts.col] - counts.data), held.shape[1])
    holders = counts.sum(axis=1)
    blind = np.minimum(holders, sizes[sizes > 1].sum() - holders)
    return (blind >= 10) & (errors <= ONE_WAY_ERRORS * blind)


class _Agreement(NamedTuple):
    """How a family, which is markers × classes, agrees with the labels.

    Attributes:
        hits: For each class, its nodes that hold one of its markers.
        misses: How often a node holds another class's marker.
        blind: The errors in naming the commonest class for every node with a marker.
        evidence: Minus the logarithm of the chance of those hits.
    """

    hits: np.ndarray
    misses: float
    blind: float
    evidence: float

    @classmethod
    def of(cls, held: csr_array, classes: np.ndarray, family: csr_array) -> "_Agreement":
        said = (held @ family).sign().tocoo()
        truth = classes[said.row]
        hits = np.bincount(truth[truth == said.col], minlength=family.shape[1])
        shares = np.bincount(classes, minlength=len(hits)).clip(1) / len(classes)
        blind = said.nnz - np.bincount(truth, minlength=1).max()
        return cls(hits, said.nnz - hits.sum(), blind, -hits @ np.log(shares))


def _filled(held: csr_array, classes: np.ndarray, num_classes: int) -> np.ndarray:
    """For each class, its nodes that have any marker. A blank cell says nothing for or against a leak."""
    return np.bincount(classes[np.diff(held.indptr) > 0], minlength=num_classes)


def _spans(hits: np.ndarray, sizes: np.ndarray) -> bool:
    """Whether nearly all classes have a marker. One may lack it, as the first does among dummy variables."""
    lacking = sizes[hits == 0]
    spared = lacking.max(initial=0)
    return bool(np.count_nonzero(hits) > 1 and lacking.sum() - spared <= 0.2 * (sizes.sum() - spared))


def _named_family(held: csr_array, classes: np.ndarray, named: csr_array, kind: str) -> csr_array | None:
    """The markers that name a class, if they name each node's own too regularly to be honest."""
    sizes = _filled(held, classes, named.shape[1])
    counts = _counted(held, classes, len(sizes)).multiply(named).tocoo()
    own, others = sizes[counts.col], held.sum(axis=0)[counts.row] - counts.data
    telling = counts.data * (sizes.sum() - own) > 1.5 * others * own
    family = _pairs(counts.row[telling], counts.col[telling], named.shape)
    hits, misses, blind, evidence = _Agreement.of(held, classes, family)
    if evidence < _EVIDENCE or not _spans(hits, sizes):
        return None
    recall = hits.sum() / sizes[hits > 0].sum()
    # A list of tags may hold other classes' names too.
    always = kind != "columns" and recall >= 0.95 and misses <= 0.55 * (len(sizes) - 1) * hits.sum()
    mostly = recall >= 1 - CLASS_NAME_ERRORS and misses <= min(CLASS_NAME_ERRORS * (hits.sum() + misses), blind / 2)
    purely = misses <= COPY_ERRORS * blind and (recall >= _LEAST_RECALL or kind != "text")
    return family if always or mostly or purely else None


def _best_family(held: csr_array, classes: np.ndarray, feature: np.ndarray, free: np.ndarray) -> csr_array | None:
    """The best free marker of each class, if together they are a copy of the label, perhaps with gaps."""
    sizes = _filled(held, classes, classes.max() + 1)
    table = _counted(held, classes, len(sizes))
    counts = table.tocoo()
    marker, of = counts.row, counts.col
    recall = counts.data / sizes[of]
    # A few stray nodes swamp the marker of a small class, so it may be judged as if the classes were of one size.
    plain = (1 - counts.data / table.sum(axis=1)[marker]) / (1 - sizes[of] / (sizes.sum() + 1))
    balanced = (1 - recall / np.bincount(marker, recall)[marker]) / (1 - 1 / max(2, len(sizes)))
    errors = np.where(free[marker] & (counts.data > 1), np.minimum(plain, balanced), 1)

    for allowed in _MEMBER_ERRORS:
        best = _largest(recall * (1 - errors / allowed), of, len(sizes))
        if len(best) < 2:
            return None
        best = best[recall[best] >= 0.6 * np.median(recall[best])]  # Gaps in a copy hit all classes much alike.
        family = _pairs(marker[best], of[best], table.shape)
        hits, misses, blind, evidence = _Agreement.of(held, classes, family)
        luck = len(best) * np.log(len(feature))  # The best of many markers is good by chance.
        if misses > COPY_ERRORS * blind or evidence < _EVIDENCE + luck or not _spans(hits, sizes):
            continue
        share, places = hits.sum() / sizes[hits > 0].sum(), feature[marker[best]]
        narrow = np.ptp(feature) < 4  # The block holds little else.
        if len(best) == 2 and not np.ptp(places) and not narrow and misses > ONE_WAY_ERRORS * blind:
            continue  # Among many honest words, one can tell two classes apart this well.
        if share >= 0.9:
            return family

        # A copy with gaps looks like honest words, unless its features are neighbours or it is nearly faultless.
        rivals = (errors < _MEMBER_ERRORS[0]) & (hits[of] > 0)
        if np.ptp(places) < len(best) + len(best) // 5 and (share >= _LEAST_RECALL or len(best) > 2 or narrow):
            rivals &= np.abs(feature[marker] - places.mean()) < 2 * len(sizes)
        elif share < _LEAST_RECALL or misses + 1 > ONE_WAY_ERRORS * blind or sizes[hits == 0].sum() > sizes.sum() / 10:
            continue
        # Where an honest word is absent, another as telling often stands in. The gaps in a copy hold no such rival.
        gaps = np.flatnonzero((held @ family).sum(axis=1) == 0)
        stand_ins = _counted(held[gaps], classes[gaps], len(sizes))[marker, of] * rivals
        if stand_ins[_largest(stand_ins, of, len(sizes))].sum() <= share / 2 * (sizes - hits)[hits > 0].sum():
            return family
    return None


def _largest(values: np.ndarray, groups: np.ndarray, num_groups: int) -> np.ndarray:
    """The position of the largest value in each group that has a positive one."""
    tops = np.zeros(num_groups)
    np.maximum.at(tops, groups, values)
    positions = np.flatnonzero((values == tops[groups]) & (values > 0))
    return positions[np.unique(groups[positions], return_index=True)[1]]
