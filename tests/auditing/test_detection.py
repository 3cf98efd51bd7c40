"""Finding the wrong training labels, as a score of every run."""

import json

import pytest
import torch
from sklearn.metrics import average_precision_score, roc_auc_score
from support import tiny_config
from synthetic import make_config, write_cell

import noisegraph
from noisegraph.config import load_config
from noisegraph.core.errors import InputError
from noisegraph.results import store
from noisegraph.runs.evaluation import detection, predict
from noisegraph.runs.problem import make_problem
from noisegraph.sweep.executors.jobs import dataset_for
from noisegraph.training.loop import fit


@pytest.mark.parametrize("name", ["standard", "sieve"])
def test_against_scikit_learn(name):
    (spec,) = load_config(tiny_config(training={"method": name}))
    problem = make_problem(spec, 1, dataset_for(spec), torch.device("cpu"))
    method = spec.component("method").target(spec.params_of("method"), problem.task)
    fit(method)
    wrong, scores = problem.parts["train"].clean != problem.parts["train"].observed, method.suspicion()
    expected = {"average_precision": average_precision_score(wrong, scores), "roc_auc": roc_auc_score(wrong, scores)}
    assert detection(method, predict(method, problem), problem) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["standard", "sieve", "graphcleaner"])
def test_a_checkpoint_detects_the_same(name, tmp_path):
    config, path = tiny_config(training={"method": name}), tmp_path / "best.pt"
    trained = noisegraph.run_experiment(config, checkpoint_path=path)["detection"]
    assert trained["roc_auc"] > 0.6
    assert noisegraph.run_experiment(config, checkpoint_path=path, eval_only=True)["detection"] == trained


def test_it_is_undefined_without_noise():
    result = noisegraph.run_experiment(tiny_config(noise={"type": "clean", "rate": 0}))
    assert result["detection"] == {"average_precision": None, "roc_auc": None}


def test_a_report_ranks_by_it(tmp_path):
    write_cell(tmp_path, make_config("standard", noise="clean", rate=0), [0.9, 0.9])
    with pytest.raises(InputError, match="needs runs with injected noise"):
        noisegraph.report(tmp_path, metric="detection_roc_auc")

    # These runs detect the better, the worse they classify.
    run, *_ = write_cell(tmp_path, make_config("standard"), [0.75, 0.5])
    write_cell(tmp_path, make_config("gcod"), [0.25, 0.25])
    assert json.loads((run.folder.parent / store.AGGREGATE).read_bytes())["detection"]["average_precision"] == [
        0.25,
        0.5,
    ]
    found = noisegraph.report(tmp_path, metric="detection_average_precision")
    means = [(cell["method"], cell["mean"]) for cell in json.loads(found.text("json"))["cells"]]
    assert means == [("gcod", 0.75), ("standard", 0.375)]
    assert "<b>Detection AP.</b>" in found.text("html")
