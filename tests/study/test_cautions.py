"""What stands beside a verdict, and what verification does not claim."""

import json
import re
import shutil

import numpy as np
import pytest
from study.helpers import TINY, claim, cli, make_plan, printing, sealed, shell_arm, standalone

from noisegraph import study
from noisegraph.study import sealing
from noisegraph.study.record import evidence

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


def split_study(folder, metric="accuracy", **dataset):
    config = TINY | {"dataset": TINY["dataset"] | {"num_nodes": 400, "num_classes": 2} | dataset}
    arms = [{"name": "a", "runs": "1-4"}, {"name": "b", "runs": "1-4", "overrides": {"training.method": "gce"}}]
    claims = [claim("mean", matches={"arm": "a", "value": 70}), claim("gain", beats={"arm": "a", "over": "b"})]
    plan = make_plan(experiment=config, arms=arms, claims=claims, analysis={"resamples": 500, "metric": metric})
    return study.run(sealed(folder, plan), workers=1)


@pytest.mark.parametrize("metric", ["accuracy", "f1", "roc_auc"])
def test_a_claim_on_one_split_says_so_with_the_error_that_resampling_its_nodes_gives(tmp_path, metric):
    done = split_study(tmp_path, metric, split_seed=1)
    results, random = done.results, np.random.default_rng(0)
    test, runs = (
        results.test_set("a", 1),
        {name: [results.evidence_of(name, run) for run in range(1, 5)] for name in "ab"},
    )
    key = "ranks" if metric == "roc_auc" else "predictions"

    def mean(name, nodes):
        drawn = test._replace(labels=test.labels[nodes])
        return np.mean([evidence.score({key: np.array(run[key])[nodes]}, drawn, metric) for run in runs[name]])

    a, b = np.array([[mean(name, nodes) for name in "ab"] for nodes in random.integers(200, size=(400, 200))]).T
    for name, sentence, resampled in zip(("mean", "gain"), done.cautions, (a, a - b), strict=True):
        assert f"claim {name} holds for one split only: its runs share their 200 test nodes" in sentence
        # The variance counts three further nodes, each worth half a point.
        expected = 1.96 * np.sqrt(resampled.var() + 3 * 0.5**2)
        assert float(re.search(r"±([\d.]+) points", sentence)[1]) == pytest.approx(expected, rel=0.2)
    board = study.report(tmp_path / "record").text("md").partition("## Leaderboard")[2]
    assert "same 200 test nodes, so this holds for one split only" in board
    assert ("cannot remove, is ±" in board) == (metric != "f1")


def test_a_claim_over_many_splits_has_no_such_caution(tmp_path):
    assert split_study(tmp_path).cautions == []
    assert "one split" not in study.report(tmp_path / "record").text("md")


def test_a_few_equal_differences_support_no_claim(tmp_path):
    for count, outcome in ((2, "inconclusive"), (5, "inconclusive"), (6, "supported")):
        arms = [printing("a", [75] * count), printing("b", [70] * count)]
        plan = make_plan(arms=arms, claims=[claim(beats={"arm": "a", "over": "b"})])
        assert study.run(sealed(tmp_path / str(count), plan)).verdict["verdict"] == outcome


def test_a_replay_finds_false_test_labels_under_true_predictions(tmp_path, monkeypatch):
    true = sealing.test_set_of
    monkeypatch.setattr(sealing, "test_set_of", lambda *run: true(*run)._replace(labels=0 * true(*run).labels))
    study.run(record := sealed(tmp_path, make_plan()), workers=1)
    with pytest.raises(study.BrokenRecordError, match="are not those of its data"):
        study.verify(record, replay=1)
