"""GLNBench's nine noise types. For the same seed, each changes exactly the labels that GLNBench does.

That fixes the generators, the order of the draws and even the order of the arithmetic below.
"""

from typing import Any

import numpy as np
import torch

from noisegraph.graph.sparse import take_rows
from noisegraph.noise.draw import Draw, noise_type

_CHUNK = 1 << 16


@noise_type("uniform")
def uniform(draw: Draw) -> np.ndarray:
    """A label changes with probability `rate`, to any other class alike."""
    matrix = np.full((draw.num_classes,) * 2, draw.rate / (draw.num_classes - 1))
    np.fill_diagonal(matrix, 1 - draw.rate)
    # This correction is about 1e-16, yet it decides draws in which a ratio falls on exactly one half.
    np.fill_diagonal(matrix, np.maximum(matrix.diagonal() + (1 - matrix.sum(axis=1)), 0))
    return _transition(draw, matrix)


@noise_type("uniform_simple")
def uniform_simple(draw: Draw) -> np.ndarray:
    """Like `uniform`, but drawn by a coin flip for each node."""
    state, noisy = draw.random_state(), draw.labels.tolist()
    for index, label in enumerate(noisy):  # The two kinds of draw interleave in one stream.
        if state.random_sample() < draw.rate:
            noisy[index] = _other(state.randint(draw.num_classes - 1), label)
    return np.array(noisy)


@noise_type("uniform_mix")
def uniform_mix(draw: Draw) -> np.ndarray:
    """A label is drawn again with probability `rate`, from all classes including its own."""
    return _transition(draw, (1 - draw.rate) * np.eye(draw.num_classes) + draw.rate / draw.num_classes)


@noise_type("pair")
def pair(draw: Draw) -> np.ndarray:
    """Class c becomes c − 1 with probability `rate`, and the first class becomes the last."""
    return _to_partner(draw, np.roll(np.arange(draw.num_classes), 1))


@noise_type("flip")
def flip(draw: Draw) -> np.ndarray:
    """Class c becomes c + 1 with probability `rate`, and the last class becomes the first."""
    return _to_partner(draw, np.roll(np.arange(draw.num_classes), -1))


@noise_type("random_pair")
def random_pair(draw: Draw) -> np.ndarray:
    """Each class has one random partner, which it becomes with probability `rate`."""
    choices = np.random.default_rng(draw.seed).integers(0, draw.num_classes - 1, size=draw.num_classes)
    return _to_partner(draw, _other(choices, np.arange(draw.num_classes)))


@noise_type("random")
def random(draw: Draw) -> np.ndarray:
    """A label changes with probability `rate`, following a random transition matrix."""
    others = draw.random_state().random_sample((draw.num_classes,) * 2)
    np.fill_diagonal(others, 0)
    others /= others.sum(axis=1, keepdims=True)
    return _transition(draw, (1 - draw.rate) * np.eye(draw.num_classes) + draw.rate * others)


@noise_type("deterministic")
def deterministic(draw: Draw) -> np.ndarray:
    """Exactly ⌊`rate`·n⌋ labels change, each to any other class alike."""
    state, noisy = draw.random_state(), draw.labels.copy()
    chosen = np.sort(state.permutation(len(noisy))[: int(len(noisy) * draw.rate)])
    noisy[chosen] = _other(state.randint(draw.num_classes - 1, size=len(chosen)), noisy[chosen])
    return noisy


@noise_type("instance")
def instance(draw: Draw) -> np.ndarray:
    """Each node has a rate of its own, and its features decide the new class (Xia et al., NeurIPS 2020)."""
    from scipy.special import ndtr, ndtri, softmax

    draw.require("instance", features=True)
    state, labels, classes = draw.random_state(), draw.labels, draw.num_classes
    low, high = ndtr(-draw.rate / 0.1), ndtr((1 - draw.rate) / 0.1)
    rates = draw.rate + 0.1 * ndtri(low + state.random_sample(len(labels)) * (high - low))

    generator = torch.Generator().manual_seed(draw.seed)
    projections = torch.randn(classes, draw.graph.num_features, classes, generator=generator, dtype=torch.float32)
    scores = np.empty((len(labels), classes))
    for c in np.unique(labels):
        features = take_rows(draw.graph.features, draw.nodes[labels == c])
        scores[labels == c] = (features @ projections[c].to(draw.graph.device)).numpy(force=True)

    own = (np.arange(len(labels)), labels)
    scores[own] = -np.inf
    chances = rates[:, None] * softmax(scores, axis=1)
    chances[own] = 1 - rates
    cumulative = chances.cumsum(axis=1)
    return (cumulative / cumulative[:, -1:] <= state.random_sample(len(labels))[:, None]).sum(axis=1)


def _other(choice: Any, label: Any) -> Any:
    """Turn a choice from 0 to C − 2 into a class other than `label`."""
    return choice + (choice >= label)


def _to_partner(draw: Draw, partners: np.ndarray) -> np.ndarray:
    matrix = (1 - draw.rate) * np.eye(draw.num_classes)
    matrix[np.arange(draw.num_classes), partners] = draw.rate
    return _transition(draw, matrix)


def _transition(draw: Draw, matrix: np.ndarray) -> np.ndarray:
    """Draw each new label from the clean label's row."""
    # RandomState draws one multinomial a call. A Generator on the same bits draws the same ones in bulk.
    bits = np.random.MT19937()
    bits.state = draw.random_state().get_state(legacy=False)  # type: ignore[assignment]
    generator = np.random.Generator(bits)
    chunks = np.split(draw.labels, range(_CHUNK, len(draw.labels), _CHUNK))
    return np.concatenate([generator.multinomial(1, matrix[chunk]).argmax(axis=1) for chunk in chunks])
