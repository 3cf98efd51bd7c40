import pytest
from pydantic import ValidationError

from noisegraph.core.registry import lookup
from noisegraph.datasets import DATASET_RULES, DatasetConfig


@pytest.mark.parametrize(
    "split",
    [
        [0.6, 0.3, 0.2],
        [0.5, 0.5],
        [0.1, 500, 1000],
        [0, 1, 1],
        [1.5, 2, 2],
        [True, 1, 1],
        "public",
        {"train_per_class": 20},
        {"train_per_class": 20, "val": 5, "val_per_class": 5},
        {"per_class": 20, "val": 5},
    ],
)
def test_a_bad_split_gets_one_error_that_shows_the_forms(split):
    with pytest.raises(ValidationError) as caught:
        DatasetConfig(split=split)
    (error,) = caught.value.errors()
    assert error["loc"] == ("split",)
    assert "{train_per_class: 20, val: 500, test: 1000}" in error["msg"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("split", [[0.7, 0.2, "1e-1"], [140, 500, 1000], {"train_per_class": 2, "val": 5}])
def test_a_config_survives_json(split):
    config = DatasetConfig(name=" CiteSeer ", split=split)
    assert config.name == "citeseer"
    assert DatasetConfig(**config.model_dump(mode="json")) == config


@pytest.mark.parametrize(
    ("settings", "level", "key"),
    [
        ({"name": "cora"}, None, None),
        ({"name": "csbm", "num_nodes": 99, "split_seed": 1}, None, None),
        ({"name": "tolokers", "normalize": False, "split_index": 9}, None, None),
        ({"name": "pattern", "max_graphs": 5}, None, None),
        ({"name": "citeseer", "raw_self_loops": True}, None, None),
        ({"name": "cora", "homophily": 0.1}, "warning", "homophily"),
        ({"name": "tolokers"}, None, None),
        ({"name": "minesweeper", "normalize": True}, None, None),
        ({"name": "tolokers", "normalize": True}, "warning", "normalize"),
        ({"name": "cora", "split_seed": 0}, "warning", "split_seed"),
        ({"name": "cora", "test_seed": 0}, "warning", "test_seed"),
        ({"name": "cora", "max_graphs": 5}, "warning", "max_graphs"),
        ({"name": "flickr", "raw_self_loops": True}, "warning", "raw_self_loops"),
        ({"name": "cora", "split_index": 1}, "error", "split_index"),
        ({"name": "csbm", "num_nodes": 10, "num_classes": 11}, "error", "num_classes"),
        ({"name": "csbm", "num_nodes": 10, "avg_degree": 10}, "error", "avg_degree"),
    ],
)
def test_rules(settings, level, key):
    facts = {f"dataset.{k}": value for k, value in DatasetConfig(**settings).model_dump(mode="json").items()}
    facts |= {f"traits.dataset.{name}": value for name, value in lookup("dataset", settings["name"]).traits.items()}
    found = [(rule.level, rule.explain(facts).split()[0]) for rule in DATASET_RULES if rule.applies(facts)]
    assert found == ([(level, f"dataset.{key}")] if level else [])
