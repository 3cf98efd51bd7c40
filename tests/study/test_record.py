"""What the two verifiers catch, and what notes and redactions leave intact."""

import json
import shutil
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from study.helpers import cli, events, everything_in, rechain, standalone

from noisegraph import InputError, study
from noisegraph.study import BrokenRecordError, verifier
from noisegraph.study.record import evidence
from noisegraph.study.verifier import sha256


def assert_both_fail(record, place):
    for verify in (verifier.verify, study.verify):
        with pytest.raises(BrokenRecordError, match=place):
            verify(record)


@pytest.fixture(scope="module")
def scratch(finished, tmp_path_factory):
    """One copy for all the examples of a property, each of which puts back what it changed."""
    return shutil.copytree(finished, tmp_path_factory.mktemp("scratch") / "copy")


@settings(max_examples=150)
@given(st.data())
def test_any_changed_byte_is_found_and_placed(scratch, data):
    artifacts = sorted((scratch / "artifacts").iterdir())
    named = [scratch / name for name in ("events.jsonl", "verdict.json", "verify.py")]
    path = data.draw(st.one_of(st.just(named[0]), st.sampled_from(named), st.sampled_from(artifacts)))
    original = path.read_bytes()
    at = data.draw(st.one_of(st.integers(0, len(original) - 1), st.just(len(original) - 1)))
    byte = bytes([data.draw(st.integers(0, 255).filter(original[at].__ne__))])
    line = original[:at].count(b"\n") + 1
    try:
        path.write_bytes(original[:at] + byte + original[at + 1 :])
        assert_both_fail(scratch, f"event {line}:" if path == named[0] else path.name)
    finally:
        path.write_bytes(original)


@given(st.data(), st.sampled_from(["drop", "cut", "add", "swap"]))
def test_a_dropped_added_or_moved_event_is_found_and_placed(scratch, data, change):
    log = scratch / "events.jsonl"
    original = log.read_bytes().splitlines(keepends=True)
    at, other = sorted(data.draw(st.sets(st.integers(1, len(original) - 1), min_size=2, max_size=2)))
    lines = list(original)
    if change == "swap":
        lines[at], lines[other] = lines[other], lines[at]
    else:
        lines = lines[:at] + {"drop": lines[at + 1 :], "cut": [], "add": [lines[other], *lines[at:]]}[change]
    try:
        log.write_bytes(b"".join(lines))
        assert_both_fail(scratch, f"ends at event {at}$" if change == "cut" else f"event {at + 1}:")
    finally:
        log.write_bytes(b"".join(original))


def test_the_script_needs_no_package_and_both_exit_with_1(record):
    seal, last = events(record)[0]["hash"], events(record)[-1]
    good = standalone(record, "--head", seal)
    assert (good.returncode, good.stderr) == (0, "")
    assert f"Events that follow it: {last['n'] - 1}." in good.stdout
    assert f"Head: {last['hash']}" in good.stdout

    digest = events(record, "end")[0]["files"]["run"]
    (record / "artifacts" / digest).unlink()
    for bad in (standalone(record), cli("verify", record), cli("report", record)):
        assert (bad.returncode, bad.stderr) == (1, f"FAILED: artifacts/{digest} is missing.\n")


def test_a_rebuilt_chain_fails_the_published_head(record):
    original = events(record)
    rechain(record, [original[0] | {"time": "2020-01-01T00:00:00+00:00"}, *original[1:]])
    study.verify(record)
    for head in (original[0]["hash"], original[-1]["hash"]):
        assert standalone(record, "--head", head).returncode == 1
        with pytest.raises(BrokenRecordError, match="not the record that was published"):
            study.verify(record, head=head)


def test_a_forged_score_or_verdict_fails_rederivation(record):
    original, verdict = events(record), json.loads((record / "verdict.json").read_text())
    target = next(end for end in events(record, "end") if end["cell"].startswith("board"))
    rechain(record, [event | {"score": 99.0} if event == target else event for event in original])
    verifier.verify(record)
    with pytest.raises(BrokenRecordError, match=f"event {target['n']}: its score is 99.0, but its evidence gives"):
        study.verify(record)

    rechain(record, original, verdict | {"verdict": "refuted"})
    with pytest.raises(BrokenRecordError, match=r"verdict\.json: verdict is refuted"):
        study.verify(record)
    verdict["arms"]["a"]["high"] += 0.01
    rechain(record, original, verdict)
    with pytest.raises(BrokenRecordError, match=r"verdict\.json: arms\.a\.high"):
        study.verify(record)


def test_forged_predictions_fail_only_a_replay(record):
    assert "same result: 4." in study.verify(record, replay=4).assurances[-1]
    forged = events(record)
    for end in (event for event in forged if event["type"] == "end"):
        run = evidence.unpack((record / "artifacts" / end["files"]["run"]).read_bytes())
        content = evidence.pack(run | {"stopped_at_epoch": 99})
        end["files"]["run"] = sha256(content)
        (record / "artifacts" / sha256(content)).write_bytes(content)
    rechain(record, forged)
    with pytest.raises(BrokenRecordError, match=r"event \d+: run \d of .* differs from its replay in stopped_at_epoch"):
        study.verify(record, replay=1)


@pytest.mark.parametrize(
    ("forge", "problem"),
    [
        (lambda log, run: [event for event in log if event not in run], "planned runs are missing"),
        (lambda log, run: [*log[:-1], run[0] | {"attempt": 2}, run[1], log[-1]], "started again without cause"),
        (lambda log, run: [*log[:-1], *(event | {"run": 99} for event in run), log[-1]], "the plan has no run"),
        (lambda log, run: [event for event in log if event != run[1]], "started and never ended"),
        (lambda log, run: [run[0], *log], "the seal must be the first event"),
        (lambda log, run: [*log, *run], "only notes and redactions may follow"),
        (lambda log, run: [*log[:-1], log[1] | {"type": "cap"}, log[-1]], "had not been reached"),
        (lambda log, run: [*log, log[1] | {"type": "redact", "digests": [run[1]["files"]["run"]]}], "redacts evidence"),
        (lambda log, run: [log[0] | {"format": 3}, *log[1:]], "its format is 3"),
    ],
)
def test_a_valid_chain_must_still_follow_the_plan(record, forge, problem):
    log = events(record)
    rechain(record, forge(log, [event for event in log if event.get("run") == 7][:1] + _end_of_run_7(log)))
    assert_both_fail(record, problem)


def _end_of_run_7(log):
    return [event for event in log if event.get("run") == 7 and event["type"] == "end"][:1]


def test_it_verifies_moved_and_zipped_without_torch(record, tmp_path):
    moved = record.rename(tmp_path / "else where")
    flat = shutil.make_archive(tmp_path / "flat", "zip", moved)
    nested = shutil.make_archive(tmp_path / "nested", "zip", tmp_path, moved.name)
    assert standalone(moved, nested).stdout == standalone(moved).stdout != ""
    code = "import sys, noisegraph; [noisegraph.study.report(p).text('md') for p in sys.argv[1:]]; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code, moved, flat, nested], capture_output=True, check=True).stdout
    assert b"torch" not in modules.split()
    with pytest.raises(InputError, match="Unpack it first"):
        study.note(flat, "Hello.")


def test_redaction_removes_the_text_and_keeps_every_head(record):
    note = study.note(record, "Call 555-0199.", kind="reply", author="Ada Example")
    study.report(record).save(record / "report.md")
    before = everything_in(record)
    assert all(word in before for word in (b"555-0199", b"Ada Example", b"cardamom"))

    study.redact(record, f"{note['n']}.author", reason="At her request.")
    assert b"555-0199" in everything_in(record)
    study.redact(record, note["texts"]["text"][:12], reason="A private number.")
    last = study.redact(record, "question", reason="A trade secret.")
    assert not any(word in everything_in(record) for word in (b"555-0199", b"Ada Example", b"cardamom"))
    assert "Events that follow it: 3." in standalone(record, "--head", note["hash"]).stdout
    assert f"Redacted in event {last['n']}: A trade secret." in study.report(record).text("md")
    with pytest.raises(InputError, match="already redacted"):
        study.redact(record, note["n"], reason="Again.")


def test_what_a_verdict_depends_on_cannot_be_redacted(record):
    end, before = events(record, "end")[0], everything_in(record)
    for target in (end["n"], end["files"]["run"], *events(record)[0]["files"].values(), "verdict.json"):
        with pytest.raises(InputError, match="cannot be redacted"):
            study.redact(record, target, reason="Too low.")
    with pytest.raises(InputError, match="Did you mean 'question'"):
        study.redact(record, "qestion", reason="A typo.")
    assert everything_in(record) == before


def test_equal_texts_have_different_digests_and_a_copy_is_pointed_out(record, caplog):
    first, second = (study.note(record, "yes") for _ in range(2))
    assert first["texts"] != second["texts"]
    study.redact(record, first["n"], reason="Withdrawn.")
    assert f"remain in {second['n']}.text" in caplog.text


def test_a_broken_record_takes_no_note_and_loses_nothing(record):
    log = record / "events.jsonl"
    log.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[:-4]))
    before = everything_in(record)
    with pytest.raises(BrokenRecordError, match="is not logged"):
        study.note(record, "Hello.")
    assert everything_in(record) == before


@pytest.mark.parametrize("command", [study.run, study.verify, study.report, lambda path: study.note(path, "Hello.")])
def test_what_is_no_record_is_a_mistake_and_a_gutted_one_is_broken(record, tmp_path, command):
    (tmp_path / "plan.yaml").write_text("title: Tiny")
    with pytest.raises(InputError, match="seal it first"):
        command(tmp_path / "plan.yaml")
    with pytest.raises(InputError, match=f"such as {record}"):
        command(tmp_path)
    (record / "events.jsonl").unlink()
    with pytest.raises(BrokenRecordError, match=r"events\.jsonl is missing"):
        command(record)


def test_a_shortened_head_is_no_accusation(record):
    with pytest.raises(InputError, match="not a whole hash"):
        study.verify(record, head=events(record)[0]["hash"][:12])


def test_a_last_event_without_its_line_end_is_kept(record):
    head, log = events(record)[-1]["hash"], record / "events.jsonl"
    log.write_bytes(log.read_bytes().rstrip())
    study.note(record, "Hello.")
    assert study.verify(record, head=head).verdict


def test_a_report_never_replaces_the_zip_that_it_read(record, tmp_path):
    archive = shutil.make_archive(tmp_path / "record", "zip", record)
    with pytest.raises(InputError, match="is a record"):
        study.report(archive).save(archive, "md")
    assert study.verify(archive).verdict


def test_a_note_with_stray_bytes_blocks_no_report(record, tmp_path):
    study.note(record, "caf\udce9")
    assert "caf" in study.report(record).save(tmp_path / "page.md").read_text(encoding="utf-8")
