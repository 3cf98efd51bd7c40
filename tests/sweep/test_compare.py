import json

import pytest
from support import tiny_config, without_times

from noisegraph import InputError, compare, run_experiment

METHODS = ["standard", "nrgnn", "gce", "cr_gnn", "sieve"]


def test_results_equal_serial_runs_and_checkpoints_score_the_same(tmp_path):
    config = tiny_config(training={"epochs": 5})
    trained = compare(config, METHODS, 3, checkpoint_dir=tmp_path, workers=2)
    scored = compare(config, METHODS, 3, checkpoint_dir=tmp_path, eval_only=True)
    assert list(trained.results) == METHODS
    for method in METHODS:
        alone = without_times(run_experiment(tiny_config(training={"epochs": 5, "method": method}), 3))
        assert without_times(trained.results[method]) == alone == without_times(scored.results[method])
        assert (tmp_path / f"{method}_run_3" / "training_log.json").exists()
    accuracies = [result["test_cls"]["accuracy"] for result in trained.results.values()]
    assert trained.results[trained.best]["test_cls"]["accuracy"] == max(accuracies)


def test_a_failure_leaves_the_others_and_no_checkpoint_means_none(tmp_path):
    config = tiny_config(forward_params={"transition": [[1, 0], [0, 1]]})
    compared = compare(config, ["forward", "standard"], checkpoint_dir=tmp_path, no_checkpoint=True)
    assert (list(compared.failed), compared.best) == (["forward"], "standard")
    assert not list(tmp_path.rglob("*.pt"))


def test_any_other_sweep_is_refused(tmp_path):
    with pytest.raises(InputError, match="--set"):
        compare(tiny_config(noise={"rate": "£[0.1, 0.2]"}), ["standard"], checkpoint_dir=tmp_path)


def test_a_run_id_is_refused_only_where_its_noise_cannot_be_seeded(tmp_path):
    config = tiny_config(noise={"seed": 2**31 - 1}, training={"epochs": 2})
    assert not compare(config, "standard", 200_000_000, checkpoint_dir=tmp_path).failed
    with pytest.raises(InputError, match="run_id is 500,000,000"):
        compare(tiny_config(), "standard", 500_000_000, checkpoint_dir=tmp_path)
    with pytest.raises(InputError, match="run_id is 300,000,000"):
        run_experiment(config, 300_000_000)


def test_no_earlier_run_is_lost(tmp_path):
    def run(rate, **options):
        compare(tiny_config(noise={"rate": rate}, training={"epochs": 2}), "gce", checkpoint_dir=tmp_path, **options)
        return {path.relative_to(tmp_path).as_posix(): path.read_bytes() for path in tmp_path.rglob("*.pt")}

    first = run(0.1)
    assert run(0.1, no_checkpoint=True) == first
    assert run(0.2, no_checkpoint=True) == {"earlier/1/gce_run_1.pt": first["gce_run_1.pt"]}
    assert run(0.3).keys() == {"earlier/1/gce_run_1.pt", "gce_run_1.pt"}
    logs = sorted(tmp_path.rglob("training_log.json"))
    assert [json.loads(log.read_text())["config"]["noise"]["rate"] for log in logs] == [0.1, 0.2, 0.3]
