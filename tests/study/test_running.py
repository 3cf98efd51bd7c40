"""Arms that train: scores, interruptions, limits, and refusing to go on after a change."""

import json
import os
import shutil
import signal
import sys
import time

import pytest
import warm
from study.helpers import TINY, claim, events, make_plan, printing, sealed, shell_arm

import noisegraph
from noisegraph import InputError, stats, study
from noisegraph.core.registry import COMPONENTS
from noisegraph.study.pinning import pins
from noisegraph.study.record.writing import appending

PLUGIN = """
import os, signal, time
from pathlib import Path
from noisegraph import Classifier

HERE = Path(__file__).parent
(HERE / "imported").touch()

class Fragile(Classifier, name="fragile"):
    "Misbehaves on runs 2 to 6."

    def prepare(self):
        run = (self.task.seed - 42) // 100
        if run == 2 and not (HERE / "died").exists() or run == 3:
            (HERE / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        if run == 4:
            raise MemoryError(f"no room in {HERE}")
        if run == 5:
            next(self.net.parameters()).data.fill_(float("nan"))
        if run == 6:
            time.sleep(3600)
"""
FRAGILE = TINY | {"plugins": ["fragile.py"], "training": {"method": "fragile", "epochs": 3}}


@pytest.fixture
def folder(tmp_path):
    """Holds the plug-in, which is forgotten afterwards."""
    (tmp_path / "fragile.py").write_text(PLUGIN)
    yield tmp_path
    COMPONENTS["method"].pop("fragile", None)


def test_scores_and_intervals_are_the_ordinary_ones(finished):
    scores = [100 * noisegraph.run_experiment(TINY, run)["test_cls"]["accuracy"] for run in range(1, 7)]
    verdict, interval = json.loads((finished / "verdict.json").read_text()), stats.interval(scores, resamples=500)
    expected = {key: getattr(interval, key) for key in ("n", "mean", "sd", "low", "high", "half_width")}
    assert {key: verdict["arms"]["a"][key] for key in expected} == pytest.approx(expected)
    assert verdict["head"] == events(finished)[-2]["hash"]

    low = [run for run, score in enumerate(scores, 1) if score < 60]
    assert 0 < len(low) < 6
    assert [start["run"] for start in events(finished, "start") if start["cell"] == "longer"] == low
    assert "board[noise.type=uniform, noise.rate=0.2, training.method=gcod]" in verdict["arms"]


def test_only_an_outside_interruption_earns_a_retry(folder):
    claims = [claim(matches={"arm": "a", "value": 50})]
    plan = make_plan(experiment=FRAGILE, arms=[{"name": "a", "runs": "1-5"}], claims=claims, limits={"retries": 1})
    record = sealed(folder, plan)
    done = study.run(record, workers=1)
    ends = {run: [end["status"] for end in events(record, "end") if end["run"] == run] for run in range(1, 6)}
    assert ends == {1: ["scored"], 2: ["interrupted", "scored"], 3: ["interrupted"] * 2, 4: ["failed"], 5: ["failed"]}
    assert done.failed
    assert done.verdict["verdict"] == "incomplete"
    assert done.verdict["claims"] == [{"id": "c", "outcome": "incomplete", "observed": None}]
    assert (done.verdict["arms"]["a"]["n"], done.verdict["arms"]["a"]["mean"]) == (2, None)

    texts = b"".join(path.read_bytes() for path in (record / "artifacts").iterdir())
    assert b"MemoryError: no room in <plan>" in texts
    assert bytes(folder) not in texts


@pytest.mark.parametrize("arm", [{"name": "a", "runs": "6-8"}, shell_arm("a", "sleep 3600; echo acc 1", "6-8")])
def test_the_time_cap_ends_a_run_and_starts_no_other(folder, arm):
    record = sealed(folder, make_plan(experiment=FRAGILE, arms=[arm], limits={"minutes": 0.04}))
    assert study.run(record, workers=1).verdict["verdict"] == "incomplete"
    assert [event.get("status", event["type"]) for event in events(record)[2:]] == ["start", "capped", "cap", "verdict"]


def test_a_killed_study_resumes_to_the_same_verdict(tmp_path):
    wait = shell_arm("gate", "while [ ! -e go ]; do sleep 0.02; done; echo acc 1", "1")
    plan = make_plan(arms=[{"name": "a", "runs": "1-2"}, wait, {"name": "b", "runs": "3-4"}])
    record = sealed(tmp_path, plan)
    twin = shutil.copytree(record, tmp_path / "twin")
    with warm.Python("-m", "noisegraph", "study", "run", record, "--workers", "1") as process:
        while process.poll() is None and b'"gate"' not in (record / "events.jsonl").read_bytes():
            time.sleep(0.02)
        os.kill(process.pid, signal.SIGKILL)
    assert study.verify(record).verdict is None
    (tmp_path / "go").touch()
    assert study.run(record, workers=1).verdict["arms"] == study.run(twin, workers=2).verdict["arms"]
    assert [end["cell"] for end in events(record, "end") if end["status"] == "interrupted"] == ["gate"]
    assert "resumed, in 2 sittings" in study.report(record).text()


def test_it_resumes_from_a_log_cut_at_any_point(tmp_path):
    record = sealed(tmp_path, make_plan(arms=[printing("a", [50, 60])]))
    expected = study.run(record).verdict["arms"]
    whole = (record / "events.jsonl").read_bytes()
    ends = [at + 1 for at, byte in enumerate(whole[:-1]) if byte == ord("\n")]
    for cut in (at + torn for at in ends for torn in (0, 40)):
        copy = shutil.copytree(record, tmp_path / f"cut-{cut}")
        (copy / "events.jsonl").write_bytes(whole[:cut])
        if cut < ends[-1]:  # The verdict's file is written just before its event.
            (copy / "verdict.json").unlink()
        assert study.run(copy).verdict["arms"] == expected


def test_a_finished_record_takes_no_more_runs(record, caplog):
    before = events(record)
    assert study.run(record).head == before[-1]["hash"]
    assert events(record) == before
    assert "need a new plan" in caplog.text


def test_one_process_writes_at_a_time(record, monkeypatch):
    monkeypatch.setattr("noisegraph.study.record.writing._LOCK_WAIT", 0)
    with appending(record), pytest.raises(InputError, match="Another process is writing"):
        study.note(record, "Hello.")


def test_it_refuses_after_a_change_and_says_which(folder, monkeypatch):
    package = folder / "package"
    package.mkdir()
    (package / "stats.py").write_text("LEVEL = 0.95")
    monkeypatch.setattr(pins, "PACKAGE", package)
    record = sealed(folder, make_plan(experiment=FRAGILE))
    (folder / "imported").unlink()

    def assert_refused(change):
        with pytest.raises(InputError, match=change):
            study.run(record)
        assert len(events(record)) == 1

    for file, addition, change in [
        (package / "stats.py", "9", "source file stats.py has changed"),
        (folder / "fragile.py", "EDITED = True", "The file <plan>/fragile.py has changed"),
        (folder / "plan.yaml", "limits: {retries: 9}", "plan.yaml has changed, under limits"),
    ]:
        original = file.read_text()
        file.write_text(original + addition)
        assert_refused(change)
        file.write_text(original)
    assert not (folder / "imported").exists()

    with monkeypatch.context() as patch:
        patch.setattr(pins, "version", lambda name: "0.1")
        assert_refused(r"version of torch was .*, and is 0\.1")
    with monkeypatch.context() as patch:
        patch.setattr(pins, "processor_name", lambda: "an abacus")
        assert_refused("CPU was .*, and is an abacus")
    with monkeypatch.context() as patch:
        patch.setattr("torch.backends.cpu.get_cpu_capability", lambda: "AVX9")
        assert_refused(r"CPU was (.*) \(.*\), and is \1 \(AVX9\)")
    module = sys.modules["noisegraph.datasets.csbm"]
    draw = module._draw
    monkeypatch.setattr(module, "_draw", lambda config: draw(config.model_copy(update={"graph_seed": 1})))
    assert_refused(r"The data of csbm \(\w+\) has changed")


def test_a_strangers_plugin_is_imported_only_when_allowed(folder, monkeypatch):
    record = sealed(
        folder / "plans",
        make_plan(experiment=FRAGILE | {"plugins": ["../fragile.py"]}, arms=[{"name": "a", "runs": 1}]),
    )
    theirs = folder / "theirs"
    (theirs / "plans").mkdir(parents=True)
    (folder / "fragile.py").rename(theirs / "fragile.py")
    monkeypatch.setenv("NOISEGRAPH_CACHE", str(folder / "another user's cache"))

    with pytest.raises(InputError, match="--allow-code"):
        study.run(record, base=theirs / "plans")
    with pytest.raises(InputError, match=r"fragile\.py is missing(.|\n)*--base"):
        study.run(record, allow_code=True)
    assert not (theirs / "imported").exists()
    assert not study.run(record, base=theirs / "plans", allow_code=True, workers=1).failed
    with pytest.raises(InputError, match="--allow-code"):
        study.verify(record, replay=1, base=theirs / "plans")


def test_a_study_that_cannot_start_leaves_its_record_as_it_was(tmp_path, monkeypatch):
    record = sealed(tmp_path, make_plan())
    with pytest.raises(InputError, match="workers is -1"):
        study.run(record, workers=-1)
    monkeypatch.setattr("noisegraph.memory._needs", lambda *arguments: [(1e15, "Use batches.")])
    with pytest.raises(InputError, match="GB are available"):
        study.run(record)
    assert len(events(record)) == 1


def test_a_library_that_is_not_installed_is_pinned_as_absent(tmp_path, monkeypatch):
    installed = pins.version
    monkeypatch.setattr(pins, "version", lambda name: installed("not-installed" if name == "pymetis" else name))
    record = sealed(tmp_path, make_plan(arms=[printing("a", [1, 2])]))
    with monkeypatch.context() as patch:
        patch.setattr(pins, "version", lambda name: "9" if name == "pymetis" else installed(name))
        with pytest.raises(InputError, match="version of pymetis was absent, and is 9"):
            study.run(record)
    assert not study.run(record).failed
