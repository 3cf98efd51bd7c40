"""A record of format 1 with a plug-in and commands, which the release aa6de41 made from the plan in the archive."""

import json
import tarfile
from pathlib import Path

import pytest
from study.helpers import TINY, make_plan, sealed, standalone

from noisegraph import InputError, study
from noisegraph.core.registry import COMPONENTS
from noisegraph.runs import identity
from noisegraph.study.execution import replay


@pytest.fixture
def folder(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    yield tmp_path
    COMPONENTS["method"].pop("format_1", None)


def test_it_keeps_its_verdict_and_takes_a_note(folder):
    record = folder / "record"
    verdict = json.loads((record / "verdict.json").read_bytes())
    study.note(record, "Too few runs.", kind="deviation", material=True)
    report = study.report(record)
    assert report.study.verdict == verdict
    assert verdict["verdict"] == "supported"  # Two equal differences were enough then.
    assert "Too few runs." in report.text("html").partition("<h2>")[0]
    assert "Disregard what this record's verify.py says about repeated runs" in report.text("md")
    assert standalone(record, "--head", verdict["head"]).returncode == 0


def test_it_replays_until_a_pinned_file_changes(folder):
    options = {"replay": 8, "base": folder, "allow_code": True}
    assert "all with the same result" in study.verify(folder / "record", **options).assurances[-1]
    for name, change in (("old_losses.py", "method format_1"), ("train.py", "train.py"), ("mine.py", "mine.py")):
        with (folder / name).open("a") as file:
            file.write("x = 1\n")
        with pytest.raises(InputError, match=f"{change} has changed"):
            study.verify(folder / "record", **options)


def test_an_unfinished_one_is_left_as_it_is(folder):
    head = study.verify(folder / "unfinished").head
    with pytest.raises(InputError, match="sealed by an earlier release"):
        study.run(folder / "unfinished", base=folder, allow_code=True)
    assert study.verify(folder / "unfinished").head == head


def test_a_new_revision_is_no_accusation(tmp_path, monkeypatch):
    arms = [{"name": "a", "runs": "1-2"}, {"name": "b", "runs": "1-3", "overrides": {"model.dropout": 0}}]
    study.run(record := sealed(tmp_path, make_plan(experiment=TINY, arms=arms)), workers=1)
    monkeypatch.setitem(identity.CORE_REVISIONS, "dropout", 99)
    said = study.verify(record, replay=5).assurances[-1]
    assert "same result: 3. Runs left out of the draw: 2. Since the seal, noisegraph has changed" in said

    monkeypatch.setitem(identity.CORE_REVISIONS, "training", 99)
    monkeypatch.setattr(replay, "_difference", lambda *arguments: "differs")
    with pytest.raises(InputError, match="need the release that sealed them"):
        study.verify(record, replay=1)
