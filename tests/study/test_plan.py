"""Reading and sealing plans."""

import json

import pytest
from study.helpers import TINY, claim, events, make_plan, printing, sealed, shell_arm
from support import ROOT

from noisegraph import InputError, study
from noisegraph.study.plans import expansion
from noisegraph.study.plans.written import read_plan

TWO = [{"name": "a", "runs": "1-3"}, {"name": "b", "runs": "1-3", "overrides": {"training.lr": "£[0.1, 0.2]"}}]


def plan_of(record):
    return json.loads((record / "artifacts" / events(record)[0]["files"]["plan"]).read_text())


def test_every_mistake_is_named_with_its_line(tmp_path):
    text = """title: Tiny
dataset: {name: csbm}
arms:
  - name: a
    runs: 9-1
    rol: scored
claims:
  - id: c
    text: Words.
    precision: {arm: a, gate: -1}
limits: {minutes: soon}
"""
    with pytest.raises(InputError) as error:
        sealed(tmp_path, text)
    assert str(error.value).replace(f"{tmp_path}/", "").splitlines() == [
        "plan.yaml:2: dataset is a setting of a config, and belongs under experiment.",
        "plan.yaml:6: arms.0.rol is not a part of a plan. Did you mean 'role'?",
        "plan.yaml:5: arms.0.runs is '9-1', but it should be run ids from 1, such as 1-100 or [3, 7, 1001-1030].",
        "plan.yaml:10: claims.0.precision.gate is '-1', but it should be a number that is above 0, such as 0.5.",
        "plan.yaml:11: limits.minutes is 'soon', but it should be a number that is above 0, such as 30.",
    ]
    assert [path.name for path in tmp_path.iterdir()] == ["plan.yaml"]


def test_mistakes_in_the_experiment_and_in_overrides_have_their_lines_and_come_once(tmp_path):
    text = """title: Tiny
experiment:
  model: {name: gcn, dropout: 5}
  training: {method: standard}
arms:
  - name: a
  - name: b
    overrides:
      training.epohcs: 3
"""
    with pytest.raises(InputError) as error:
        sealed(tmp_path, text)
    first, second = str(error.value).splitlines()
    assert "plan.yaml:3: model.dropout is 5" in first
    assert "plan.yaml:9: training.epohcs is not a setting. Did you mean 'epochs'?" in second


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"arms": []}, "arms"),
        ({"arms": "a"}, "arms is 'a'"),
        ({"arms": {"a": {"runs": "1-3"}}}, r"should be a list, as in \[{name: fresh}\]"),
        ({"arms": ["a"]}, "a block of keys, as in {name: fresh}"),
        ({"claims": [claim(matches=70.3)]}, "as in {arm: fresh, value: 70.3}"),
        ({"arms": [shell_arm("a", "", args="python train.py", pin="x")]}, "list each word apart"),
        ({"arms": [{"name": "a"}, {"name": "a"}]}, "Two arms have the name 'a'"),
        ({"arms": [{"name": "a", "runs": [1, "1-2"]}]}, "each given once"),
        ({"arms": [{"name": "a", "runs": "1-99999999"}]}, "at most 1,000,000"),
        ({"arms": [TWO[0], {"name": "d", "runs_of": {"arm": "a", "above": 50}}]}, "would bias a claim"),
        ({"arms": [{"name": "d", "role": "diagnostic", "runs_of": {"arm": "d"}}]}, "no arm above"),
        (
            {"arms": [TWO[0] | {"role": "diagnostic"}], "claims": [claim(matches={"arm": "a", "value": 1})]},
            "never enter",
        ),
        ({"arms": [{"name": "a", "runs": 1}], "claims": [claim(precision={"arm": "a", "gate": 1})]}, "two run ids"),
        ({"claims": [claim()]}, "needs one rule"),
        ({"claims": [claim(matches={"arm": "a", "value": "nan"})]}, "should be a number"),
        ({"claims": [claim(matches={"arm": "aa", "value": 1})]}, "Did you mean 'a'"),
        ({"claims": [claim(beats={"arm": "a", "over": "a"})]}, "with itself"),
        ({"claims": [claim(precision={"arm": "a", "gate": 100})]}, "gate is 100, but scores lie between"),
        (
            {"arms": [TWO[0], {"name": "b"}], "claims": [claim(beats={"arm": "a", "over": "b", "margin": 200})]},
            "margin is 200, but scores lie between",
        ),
        ({"arms": TWO, "claims": [claim(beats={"arm": "a", "over": "b"})]}, "as in {name: b, training.lr: 0.1}"),
        (
            {
                "arms": [TWO[0], TWO[1] | {"overrides": {"noise.seed": 1}}],
                "claims": [claim(beats={"arm": "a", "over": "b"})],
            },
            "differ in noise.seed",
        ),
        ({"analysis": {"metric": "roc_auc"}}, "offers for two classes"),
        ({"arms": [shell_arm("a", "", pin=["*.py"])]}, "holds no such file"),
        ({"arms": [shell_arm("a", "", folder="absent")]}, "not a folder"),
        ({"arms": [shell_arm("a", "", args=["python train.py"])]}, "list each word apart"),
        ({"experiment": 3}, "should be a config"),
        ({"arms": [{"name": "a", "runs": 100}]}, r"1-100 for that many runs, or \[100\] for"),
        ({"claims": [claim(matches={"arm": "a", "value": 0.703})]}, "value is 0.703, but scores here are percentages"),
        (
            {"arms": [TWO[0], {"name": "d", "role": "diagnostic", "runs_of": {"arm": "a", "below": 0.2}}]},
            "below is 0.2, but scores here are percentages",
        ),
        ({"analysis": {"baseline": "Standart"}}, "no scored arm trains that method. Did you mean 'standard'"),
    ],
)
def test_a_plan_that_cannot_settle_its_claims_is_refused(tmp_path, parts, message):
    with pytest.raises(InputError, match=message):
        sealed(tmp_path, make_plan(**parts))
    assert [path.name for path in tmp_path.iterdir()] == ["plan.yaml"]


@pytest.mark.parametrize("commit", ["25921e05", "01234567", "1234e567"])
def test_commit_ids_and_decimals_stay_as_typed(tmp_path, commit):
    text = f"""title: {commit}
follows: [{commit}]
arms:
  - name: a
    runs: 1-30
    command: {{args: [echo, acc, 70.349], key: acc, env: {{REV: {commit}, ON: yes, S: {{seed}}}}}}
claims:
  - {{id: c, text: 1.10, matches: {{arm: a, value: 70.30%}}, source: {{citation: x, commit: {commit}}}}}
"""
    record = sealed(tmp_path, text)
    assert plan_of(record)["cells"]["a"]["command"]["env"] == {"REV": commit, "ON": "yes", "S": "{seed}"}
    assert study.run(record).verdict["verdict"] == "disjoint"  # 70.3 would have been compatible.
    page = study.report(record).text("md")
    assert all(
        part in page for part in (f"# {commit}\n", f"heads {commit}.", f"commit:** {commit}\n", "Claimed: 1.10\n")
    )


def test_a_quotation_is_checked_against_the_text(tmp_path):
    (tmp_path / "paper.txt").write_text("The classiﬁer reaches\n  70.3 percent.", encoding="utf-8")

    def plan(quotation):
        source = {"citation": "A paper", "quotation": quotation, "file": "paper.txt"}
        return make_plan(arms=[printing("a", [1, 2])], claims=[claim(source=source, precision={"arm": "a", "gate": 1})])

    with pytest.raises(InputError, match=r"is not in paper\.txt"):
        sealed(tmp_path, plan("classifier reaches 70.4"))
    assert "the quotation of c is in a text" in study.report(sealed(tmp_path, plan("classifier reaches 70.3"))).text()


def test_sealing_fills_in_defaults_trains_nothing_and_replaces_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("noisegraph.runs.run.fit", None)
    (tmp_path / "config.yaml").write_text(json.dumps(TINY | {"num_runs": 2}))
    seal = study.seal({"title": "T", "experiment": tmp_path / "config.yaml", "arms": [{"name": "a"}]}, tmp_path / "r")
    (event,), plan = events(tmp_path / "r"), plan_of(tmp_path / "r")
    assert (seal.head, seal.plan_hash, seal.runs) == (event["hash"], event["files"]["plan"], 2)
    assert plan["cells"]["a"]["config"]["model"]["dropout"] == 0.5
    assert (plan["analysis"]["resamples"], plan["limits"]["retries"], plan["threads"]) == (50_000, 2, 1)
    assert "No verdict yet" in study.report(tmp_path / "r").text()
    with pytest.raises(InputError, match="never replaced"):
        study.seal(make_plan(), tmp_path / "r")


def test_an_empty_folder_is_filled_and_not_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="offers for two classes"):
        study.seal(make_plan(analysis={"metric": "roc_auc"}), ".")
    with pytest.raises(InputError, match=r"The plan absent\.yaml does not exist"):
        study.seal("absent.yaml", ".")
    seal = study.seal(make_plan(), ".")
    with pytest.raises(InputError, match=r"verify\.py is not a folder"):
        study.seal(make_plan(), "verify.py/record")
    assert study.verify(".").head == seal.head
    assert sorted(path.name for path in tmp_path.iterdir()) == ["artifacts", "events.jsonl", "verify.py"]


@pytest.mark.parametrize("path", sorted((ROOT / "studies").glob("*.yaml")), ids=lambda path: path.name)
def test_the_shipped_plans_are_valid(path):
    drafts, _ = expansion.expand(read_plan(path))
    assert drafts
    assert not [warning for draft in drafts if draft.spec for warning in draft.spec.warnings]
