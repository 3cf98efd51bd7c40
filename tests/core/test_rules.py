"""The cells of a sweep share what the rules find, and each still gets what it would get alone."""

import pytest
from support import tiny_config

from noisegraph import InputError
from noisegraph.config import axes, load_config
from noisegraph.core.registry import COMPONENTS


def sweep(*values):
    return {"sweep": list(values)}


def warnings_or_errors(config):
    try:
        return [spec.warnings for spec in load_config(config)]
    except InputError as error:
        return str(error).splitlines()


@pytest.mark.parametrize(
    "mistakes", [{}, {"warmup_epochs": sweep(None, 50), "final_eval": "batched", "lr": sweep(0.1, -1)}]
)
def test_the_same_rules_apply_in_a_sweep_as_to_each_cell_alone(mistakes):
    methods = ("standard", "gce") if mistakes else COMPONENTS["method"]
    training = {"method": sweep(*methods), "batch_size": sweep(None, 8), "patience": sweep(5, 99)}
    config = tiny_config(training=training | mistakes, model={"name": sweep("gcn", "gin")}, seed=sweep(1, 2))
    config["dataset"] = {"name": sweep("cora", "questions")}
    together = warnings_or_errors(config)
    alone = [found for cell in axes.expand(config) for found in warnings_or_errors(cell)]
    if mistakes:
        assert set(together) == {found for found in alone if isinstance(found, str)}
    else:
        assert together == alone
    assert len(set(together)) > 2
