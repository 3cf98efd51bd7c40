"""Ruling out rules block by block changes no verdict on a config."""

import pytest
from support import tiny_config

from noisegraph import InputError
from noisegraph.config import load_config
from noisegraph.core.registry import COMPONENTS
from noisegraph.core.rules import Rule


def sweep(*values):
    return {"sweep": list(values)}


def outcome(config):
    try:
        return [spec.warnings for spec in load_config(config)]
    except InputError as error:
        return str(error).splitlines()


@pytest.mark.parametrize(
    "mistakes", [{}, {"warmup_epochs": sweep(None, 50), "final_eval": "batched", "lr": sweep(0.1, -1)}]
)
def test_the_same_rules_apply_as_when_every_one_is_tried(monkeypatch, mistakes):
    training = {"method": sweep(*COMPONENTS["method"]), "batch_size": sweep(None, 8), "patience": sweep(5, 99)}
    model = {"name": sweep("gcn", "gin", "gat"), "n_layers": sweep(2, 3)}
    config = tiny_config(training=training | mistakes, model=model) | {"dataset": {"name": sweep("cora", "questions")}}
    pruned = outcome(config)
    monkeypatch.setattr(Rule, "may_apply", lambda self, facts: True)
    assert outcome(config) == pruned
    assert len(set(pruned)) > 2
