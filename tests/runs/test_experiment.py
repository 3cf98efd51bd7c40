"""`run_experiment`, and what a run records."""

import gc
import json
import random
import types

import numpy as np
import pytest
import torch
from support import DATA, ROOT, needs_cuda, needs_data, tiny_config, without_times
from torch_geometric.data import Data

from noisegraph import InputError, run_experiment
from noisegraph.config import load_config
from noisegraph.contract import Subject
from noisegraph.core.scores import CLASSIFICATION, COMPUTE, OVERSMOOTHING, SUBSETS
from noisegraph.datasets import Dataset, load
from noisegraph.runs.problem import Part


def logged(folder, config, **arguments):
    run_experiment(config, run_dir=folder, **arguments)
    return json.loads((folder / "training_log.json").read_text(), parse_constant=pytest.fail)


def pyg_data(config):
    data = load(load_config(config)[0].dataset)
    return Data(x=torch.tensor(data.features), edge_index=torch.tensor(data.edge_index), y=torch.tensor(data.labels))


def test_the_result_has_every_metric():
    result = run_experiment(tiny_config())
    assert {subset: tuple(result[f"{subset}_cls"]) for subset in SUBSETS} == dict.fromkeys(SUBSETS, CLASSIFICATION)
    for name in ("test", "train", "val"):
        assert tuple(result[f"{name}_oversmoothing"]) == OVERSMOOTHING
    assert all(result["compute_info"][key] > 0 for key in COMPUTE)


def test_the_epoch_log_agrees_with_the_final_scores(tmp_path):
    log = logged(tmp_path, tiny_config(training={"oversmoothing_every": 5, "stopping": "never"}))
    best, result = log["epoch_log"][log["best_epoch"]], log["final_result"]
    for subset in SUBSETS[1:]:
        split, _, part = subset.replace("only_clean", "clean_only").partition("_")
        for short, name in (("acc", "accuracy"), ("f1", "f1")):
            assert best[f"{split}_{short}_{part}".rstrip("_")] == pytest.approx(result[f"{subset}_cls"][name])
    measured = {e["epoch"]: e["oversmoothing"]["train"]["MAD"] for e in log["epoch_log"] if e["oversmoothing"]}
    assert list(measured) == [0, 5, 10, 11]
    assert result["train_oversmoothing"]["MAD"] == pytest.approx(np.mean(list(measured.values())))
    assert log["duration_seconds"] == result["compute_info"]["time_training_total"]
    assert log["realised_noise_rate"]["train"] == pytest.approx(0.3, abs=0.1)
    assert np.load(tmp_path / "predictions.npy").shape == (200,)


def test_without_noise_the_mislabelled_subsets_are_null(tmp_path):
    log = logged(tmp_path, tiny_config(noise={"type": "clean"}))
    assert log["final_result"]["train_only_clean_cls"] == log["final_result"]["train_cls"]
    assert set(log["final_result"]["val_only_mislabelled_factual_cls"].values()) == {None}
    assert log["epoch_log"][0]["train_acc_only_mislabelled_corrected"] is None


def test_two_classes_select_by_roc_auc(tmp_path):
    assert logged(tmp_path, tiny_config(dataset={"num_classes": 2}))["selected_by"] == "val_roc_auc"


def test_a_run_repeats_and_leaves_the_process_as_it_was(tmp_path, monkeypatch):
    def state():
        return torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[2], torch.get_num_threads()  # noqa: NPY002

    monkeypatch.chdir(tmp_path)
    before = state()
    first, again, other = (without_times(run_experiment(tiny_config(), run_id)) for run_id in (1, 1, 2))
    assert first == again != other
    assert state() == before
    assert not list(tmp_path.iterdir())


def test_a_pyg_graph_gives_the_result_of_the_same_named_one():
    config = tiny_config()
    own = run_experiment({key: value for key, value in config.items() if key != "dataset"}, data=pyg_data(config))
    assert without_times(own) == without_times(run_experiment(config))


def test_a_checkpoint_gives_the_same_result_with_its_training_figures(tmp_path):
    trained = run_experiment(tiny_config(), checkpoint_path=tmp_path / "new" / "best.pt")
    scored = run_experiment(tiny_config(), checkpoint_path=tmp_path / "new" / "best.pt", eval_only=True)
    assert without_times(scored) == without_times(trained)
    assert scored["compute_info"]["time_training_total"] == trained["compute_info"]["time_training_total"]


def test_eval_only_in_the_config_scores_the_checkpoint_and_keeps_it(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    trained = run_experiment(tiny_config(), checkpoint_path="~/best.pt")
    saved = (tmp_path / "best.pt").read_bytes()
    scored = run_experiment(tiny_config(eval_only=True, training={"epochs": 1}), checkpoint_path="~/best.pt")
    assert scored["test_cls"] == trained["test_cls"]
    assert (tmp_path / "best.pt").read_bytes() == saved


def test_each_epochs_checkpoint_scores_as_its_name_says(tmp_path):
    config = tiny_config(training={"epochs": 3, "checkpoint_every_epoch": True})
    run_experiment(config, run_dir=tmp_path)
    files = sorted(tmp_path.glob("*.pt"))
    scores = [run_experiment(config, checkpoint_path=file, eval_only=True)["val_cls"]["accuracy"] for file in files]
    assert [file.name for file in files] == [f"epoch_{e:03d}_valacc_{scores[e]:.4f}.pt" for e in range(3)]


def test_a_checkpoint_of_another_run_or_a_damaged_one_is_refused(tmp_path):
    path = tmp_path / "best.pt"
    run_experiment(tiny_config(), checkpoint_path=path)
    with pytest.raises(InputError, match="the run id was 1 and is now 2"):
        run_experiment(tiny_config(), 2, checkpoint_path=path, eval_only=True)
    content = bytearray(path.read_bytes())
    weights = next(iter(torch.load(path)["state"].values())).numpy().tobytes()
    content[content.index(weights) + 9] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        run_experiment(tiny_config(), checkpoint_path=path, eval_only=True)


def test_a_checkpoint_is_never_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    torch.save({"format": 1, "identity": {}, "state": Trap()}, tmp_path / "best.pt")
    with pytest.raises(InputError):
        run_experiment(tiny_config(), checkpoint_path=tmp_path / "best.pt", eval_only=True)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("config", "arguments", "message"),
    [
        (tiny_config(), {"eval_only": True}, "checkpoint_path"),
        (tiny_config(), {"run_id": 0}, "run_id"),
        (tiny_config(seed="£[1, 2]"), {}, "run_sweep"),
        (42, {}, "a dict or the path"),
        (tiny_config(eval_only=True), {}, "checkpoint_path"),
        (tiny_config(), {"threads": 1.0}, "threads"),
        (tiny_config(), {"checkpoint_path": ROOT}, "is the folder"),
        (tiny_config(), {"checkpoint_path": ROOT / "README.md" / "best.pt"}, "not a folder"),
        (tiny_config(), {"run_dir": ROOT / "README.md"}, "not a folder"),
    ],
)
def test_misuse_is_a_value_error(config, arguments, message):
    with pytest.raises(ValueError, match=message):
        run_experiment(config, **arguments)


@pytest.mark.parametrize("mode", ["transductive", "inductive"])
def test_nothing_that_a_method_receives_leads_to_hidden_labels(mode):
    with Subject("standard").built({"training.mode": mode}) as method:
        task = method.task
    seen, stack = {}, [task]
    while stack:
        item = stack.pop()
        if id(item) not in seen and not isinstance(item, type | types.ModuleType | types.FunctionType):
            seen[id(item)] = item
            stack += gc.get_referents(item)
    assert not any(isinstance(item, Dataset | Part) for item in seen.values())
    for batch in (task.train, task.val):  # A view would expose the rest of its storage.
        assert batch.labels.untyped_storage().nbytes() == 8 * len(batch)
    if mode == "inductive":
        assert (task.train.graph.origin, task.train.graph.num_nodes) == (None, len(task.train))


@needs_data("cora")
def test_flops_on_cora_are_within_one_percent_of_glnbenchs():
    config = {
        "dataset": {"name": "cora", "root": DATA},
        "model": {"name": "gcn", "hidden_channels": 16},
        "training": {"method": "standard", "epochs": 3},
    }
    compute = run_experiment(config)["compute_info"]
    assert compute["flops_inference"] == pytest.approx(124_926_512, rel=0.01)
    assert compute["flops_training_total"] == pytest.approx(3 * 250_709_472, rel=0.01)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_falls_back_to_the_cpu_with_a_notice(tmp_path):
    log = logged(tmp_path, tiny_config(device="cuda"))
    assert log["device"] == "cpu"
    assert any("no GPU" in notice for notice in log["notices"])


@needs_cuda
def test_a_gpu_run_repeats_and_agrees_with_the_cpu(tmp_path):
    devices = {"first": "cuda", "again": "cuda", "cpu": "cpu"}
    logs = {name: logged(tmp_path / name, tiny_config(device=d, model={"dropout": 0})) for name, d in devices.items()}
    losses = {name: [epoch["val_loss"] for epoch in log["epoch_log"]] for name, log in logs.items()}
    assert logs["first"]["device"].startswith("cuda")
    assert losses["first"] == losses["again"]
    assert losses["first"][:5] == pytest.approx(losses["cpu"][:5], rel=1e-3)
