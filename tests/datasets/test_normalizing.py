"""By default only word counts are normalised, and a cell keeps its folder wherever its features are the same."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from support import DATA, needs_data, tiny_config

from noisegraph import InputError, run_experiment
from noisegraph.config import load_config
from noisegraph.datasets import DatasetConfig, from_data, from_memory, load

NODES = 300
RNG = np.random.default_rng(0)
LABELS = np.arange(NODES) % 3
EDGES = np.stack([np.arange(NODES), np.roll(np.arange(NODES), 3)])
ZIPF = 1 / np.arange(1, 501)
WORDS = RNG.multinomial(RNG.integers(20, 100, NODES), ZIPF / ZIPF.sum())
CATEGORIES = np.hstack([np.eye(size)[RNG.integers(size, size=NODES)] for size in (3, 5, 10, 20, 30, 40)])
MEASUREMENT = 3 * (2 + LABELS + RNG.normal(0, 0.25, NODES))[:, None]

COUNTS = {"counts": WORDS, "presence": WORDS > 0, "counts and categories": np.hstack([WORDS, CATEGORIES])}
OTHERS = {
    "one measurement": MEASUREMENT,
    "a few sparse counts": RNG.poisson(0.3, (NODES, 8)),
    "pixels": RNG.integers(256, size=(NODES, 64)),
    "a rectified embedding": RNG.normal(-1, 1, (NODES, 64)).clip(0),
    "signed counts": WORDS * RNG.choice([-1, 1], WORDS.shape),
    "nothing": np.zeros((NODES, 64)),
    "one-hot columns": CATEGORIES,
    "one-hot columns with blanks": CATEGORIES * (RNG.random(CATEGORIES.shape) > 0.05),
    "counts and a measurement": np.column_stack([WORDS, MEASUREMENT]),
    "counts and a rating": np.column_stack([WORDS, RNG.integers(5, size=NODES)]),
    "counts and a rare price": np.column_stack([WORDS, RNG.integers(999, size=NODES) * (RNG.random(NODES) < 0.2)]),
    "one-hot columns and an age": np.column_stack([CATEGORIES, RNG.integers(18, 80, NODES)]),
}


def graph(x):
    return {"x": x, "edge_index": EDGES, "y": LABELS}


def cell(**dataset):
    (spec,) = load_config({"dataset": dataset, "model": {"name": "gcn"}, "training": {"method": "standard"}})
    return spec


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("kind", [*COUNTS, *OTHERS])
def test_the_default_normalises_word_counts_and_nothing_else(kind, form):
    data = graph(form((COUNTS | OTHERS)[kind].astype(float)))
    default = from_data(data, DatasetConfig())
    assert default.normalized == (kind in COUNTS)
    assert default.digest == from_data(data, DatasetConfig(normalize=kind in COUNTS)).digest


def test_one_positive_column_is_learnt_unless_it_is_normalised_on_request():
    config = tiny_config(noise={"type": "clean"}, training={"epochs": 60, "patience": 60, "lr": 0.05})
    default, asked = (
        run_experiment(config | {"dataset": block}, data=graph(MEASUREMENT))["test_cls"]["accuracy"]
        for block in ({}, {"normalize": True})
    )
    assert default > 0.85
    assert asked < 0.5


def test_a_table_is_normalised_for_its_text_and_not_for_its_categories():
    texts = [" ".join(f"word{word}" for word in np.repeat(np.arange(500), row)) for row in WORDS]
    edges, nodes = pd.DataFrame(EDGES.T, columns=["source", "target"]), pd.DataFrame({"id": EDGES[0], "topic": LABELS})
    categories = {name: [f"kind {k}" for k in RNG.integers(20, size=NODES)] for name in "abcdef"}
    for columns, expected in (({"text": texts}, True), (categories, False)):
        assert from_memory((edges, nodes.assign(**columns)), DatasetConfig(label="topic")).normalized == expected


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=needs_data(name)) for name in ("cora", "amazon-photo", "minesweeper", "tolokers")]
)
def test_a_benchmark_is_treated_alike_by_name_and_as_arrays(name):
    named, raw = (load(DatasetConfig(name=name, root=str(DATA), normalize=value)) for value in (None, False))
    given = from_data({"x": raw.features, "edge_index": raw.edge_index, "y": raw.labels}, DatasetConfig())
    assert named.normalized == given.normalized == (name in ("cora", "amazon-photo"))


@pytest.mark.parametrize(
    ("name", "default", "true", "false"),
    [
        ("cora", "c4471e0d", "c4471e0d", "b6a2dd28"),
        ("csbm", "d8b272f2", "d8b272f2", "f07d444f"),
        ("minesweeper", "d6e95f5c", "d6e95f5c", "a75fdb55"),
        ("hm-categories", "0934e00f", "0934e00f", "698e28c8"),
        ("tolokers", "7035ec12", "c418beb5", "7035ec12"),
        ("roman-empire", "b23075d1", "7c9fadb5", "b23075d1"),
    ],
)
def test_a_cell_has_the_folder_in_which_0_1_0_stored_the_same_features(name, default, true, false):
    cells = [cell(name=name), cell(name=name, normalize=True), cell(name=name, normalize=False)]
    assert [spec.folder[:8] for spec in cells] == [default, true, false]
    assert [cell(**spec.config["dataset"]).folder[:8] for spec in cells] == [default, true, false]
    assert not any("normalize" in warning for warning in cells[0].warnings)


def test_a_sweep_never_takes_the_default_for_true(tmp_path):
    np.savez(path := tmp_path / "graph.npz", **graph(MEASUREMENT))
    config = tiny_config() | {"dataset": {"path": path}}
    assert len({spec.folder for spec in load_config(config, {"dataset.normalize": "£[true, false]"})}) == 2
    with pytest.raises(InputError, match="swept over null and true"):
        load_config(config, {"dataset.normalize": "£[null, true]"})
