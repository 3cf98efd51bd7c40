"""What stands beside a verdict, and what verification does not claim."""

import json
import shutil

from study.helpers import claim, cli, make_plan, printing, sealed, shell_arm, standalone

from noisegraph import study

DEVIATION = "The labels were <b>wrong</b>."


def test_a_material_deviation_noted_later_stands_beside_every_form_of_the_verdict(tmp_path):
    plan = make_plan(arms=[printing("a", [70, 71])], claims=[claim(matches={"arm": "a", "value": 70})])
    record = sealed(tmp_path, plan)
    pages = [study.report(record).save(record / name) for name in ("report.html", "report.md")]
    study.run(record)
    assert not any("No verdict yet" in page.read_text(encoding="utf-8") for page in pages)
    study.note(record, "The room was warm.", kind="deviation")
    event = study.note(record, f"{DEVIATION}\n\x1b[2J", kind="deviation", material=True)["n"]

    sentence = f"Material deviation, noted after the verdict (event {event}): The labels were"
    html, markdown = (page.read_text(encoding="utf-8") for page in pages)
    exported = json.loads(study.report(record).text("json"))
    tops = [html.partition("<h2>")[0], markdown.partition("\n## ")[0], *exported["cautions"]]
    for shown in (*tops, repr(study.run(record)), cli("verify", record).stdout):
        assert sentence in shown
        assert "warm" not in shown
        assert "\x1b" not in shown
    assert DEVIATION not in html
    assert [(one["event"], one["material"]) for one in exported["deviations"]] == [(event - 1, False), (event, True)]
    assert f"Material deviations: 1, in the events [{event}]." in standalone(record).stdout

    study.redact(record, event, reason="Unkind.")
    assert f"(event {event}): [Redacted in event {event + 1}: Unkind.]" in repr(study.verify(record))


def test_a_material_deviation_of_the_plan_stands_there_too(finished):
    assert "Material deviation, declared in the plan: A smaller graph." in study.verify(finished).cautions


def test_no_verifier_claims_that_a_run_was_done_only_once(tmp_path):
    record = sealed(tmp_path, make_plan(arms=[shell_arm("a", "echo >> calls; echo acc $(wc -l < calls)", "1")]))
    second = shutil.copytree(record, tmp_path / "second")
    assert [study.run(copy).results.scores["a"][1] for copy in (record, second)] == [1, 2]
    for shown in (standalone(second).stdout, cli("verify", second).stdout, study.report(second).text("md")):
        assert "repeated" not in shown
        assert "copies of one seal can each be run" in shown
