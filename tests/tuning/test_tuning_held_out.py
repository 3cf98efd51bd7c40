"""No label that a run of the tuned config is tested on reaches the search."""

import numpy as np
import pytest
import yaml
from support import tiny_config

from noisegraph import InputError, tune
from noisegraph.config import load_config
from noisegraph.datasets import DatasetConfig, from_data, load, make_split
from noisegraph.runs.problem import run_seed
from noisegraph.tuning.search import FIRST_RUN_ID

GRAPH = load(DatasetConfig(**tiny_config()["dataset"]))
SHORT = {"epochs": 4, "patience": 4}


def data(labels=GRAPH.labels, **masks):
    return {"x": GRAPH.features, "edge_index": GRAPH.edge_index, "y": labels, **masks}


def search(folder, dataset, graph, **blocks):
    config = tiny_config(training=SHORT, **blocks) | {"dataset": dataset}
    return tune(config, folder / "tuned.yaml", trials=3, draws=2, workers=1, data=graph)


@pytest.mark.parametrize(
    ("dataset", "blocks"),
    [
        ({}, {}),
        ({"split": [0.2, 0.2, 0.3]}, {"seed": "£[1, 2]", "noise": {"type": "£[topology, feature]"}}),
        ({"split": {"train_per_class": 5, "val": 40, "test": 60}}, {"noise": {"type": "confidence"}}),
        ({"split": {"train_per_class": 5, "val_per_class": 15}}, {}),
        ({"split": "£[[0.6, 0.2, 0.2], [0.2, 0.2, 0.6]]"}, {}),
        ({"split_seed": "£[null, 5]"}, {}),
    ],
    ids=["default", "swept seeds", "by class", "by class, testing the rest", "swept sizes", "swept split seeds"],
)
def test_scrambling_the_test_labels_of_every_run_changes_no_trial(dataset, blocks, tmp_path):
    found = search(tmp_path / "true", dataset, data(), **blocks)
    labels = GRAPH.labels.copy()
    for overrides in ({}, {"seed": 7}):
        for spec in load_config(tmp_path / "true" / "tuned.yaml", overrides, own_data=True):
            for run_id in (1, 2, 50):
                test = make_split(GRAPH, spec.dataset, run_seed(spec, run_id)).test
                labels[test] = (GRAPH.labels[test] + 1) % 3
    assert len({trial.score for trial in found.trials["standard"]} - {None}) > 1
    assert search(tmp_path / "scrambled", dataset, data(labels), **blocks) == found


def test_each_swept_dataset_keeps_its_test_nodes_apart(tmp_path):
    config = tiny_config(training=SHORT, dataset={"num_nodes": "£[100, 200]"})
    tune(config, tmp_path / "tuned.yaml", trials=1, draws=1, workers=1)
    journal = (tmp_path / "tuned.trials.jsonl").read_text()
    assert journal.count('"dataset.test_seed": 42') == 2
    for spec in load_config(tmp_path / "tuned.yaml"):
        runs = (1, 2, FIRST_RUN_ID)
        splits = [make_split(load(spec.dataset), spec.dataset, run_seed(spec, run_id)) for run_id in runs]
        assert len({split.test.tobytes() for split in splits}) == 1
        assert len({split.train.tobytes() for split in splits}) == 3


def masks(shifts):
    part = (np.arange(200)[:, None] + shifts) % 4
    return {"train_mask": part < 2, "val_mask": part == 2, "test_mask": part == 3}


@pytest.mark.parametrize(
    ("dataset", "graph"), [({}, data(**masks([0]))), ({"split_seed": 3}, data()), ({"test_seed": 3}, data())]
)
def test_a_config_whose_test_nodes_are_fixed_keeps_them(dataset, graph, tmp_path):
    search(tmp_path, dataset, graph)
    assert yaml.safe_load((tmp_path / "tuned.yaml").read_text())["dataset"] == dataset


@pytest.mark.parametrize("key", ["split_index", "split_seed", "test_seed"])
def test_splits_that_train_on_each_others_test_nodes_are_refused(key, tmp_path):
    np.savez(tmp_path / "graph.npz", **data(**masks([0, 1]) if key == "split_index" else {}))
    with pytest.raises(InputError, match="Tune one split at a time"):
        search(tmp_path, {"path": tmp_path / "graph.npz", key: "£[0, 1]", "normalize": False}, None)
    assert not (tmp_path / "tuned.trials.jsonl").exists()


@pytest.mark.parametrize(
    "split",
    [None, [0.1, 0.2, 0.3], [20, 30, 40], {"train_per_class": 5, "val": 30, "test": 60}],
    ids=str,
)
def test_a_test_seed_changes_no_size(split):
    graph = from_data(data(np.where(np.arange(200) % 10, GRAPH.labels, -1)), DatasetConfig())
    free, fixed = (make_split(graph, DatasetConfig(split=split, test_seed=seed), 1) for seed in (None, 1))
    assert list(map(len, fixed)) == list(map(len, free))
    assert (graph.labels[nodes := np.concatenate(fixed)] >= 0).all()
    assert len(np.unique(nodes)) == len(nodes)


@pytest.mark.parametrize(
    "split",
    [[100, 50, 51], {"train_per_class": 30, "val": 5, "test": 150}, {"train_per_class": 1, "val": 5, "test": 201}],
    ids=str,
)
def test_test_nodes_that_leave_too_few_others_are_refused(split):
    with pytest.raises(InputError, match="Lower the counts"):
        make_split(GRAPH, DatasetConfig(split=split, test_seed=0), 1)
