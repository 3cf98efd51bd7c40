"""Every sentence of a report is checked against the scores from which its folder was made."""

import json
import re
import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from report_text import TEXTS, words
from synthetic import make_config, write_cell

from noisegraph.reports import findings, load_results, report
from noisegraph.results import store
from noisegraph.results.records import digest

BASE = np.array([0.700, 0.620, 0.750, 0.660, 0.710, 0.690])
WOBBLE = np.array([0.001, -0.002, 0.002, 0.000, -0.003, 0.002])
GOOD, BAD, EVEN = (list(BASE + WOBBLE + gap) for gap in (0.05, -0.05, 0))
FAILED = [*GOOD[:5], "failed"]


def write_sweep(results, sweep, *, plan=True):
    """Stores {(rate, method): scores}. A cell whose runs are all missing was never begun, and has no folder."""
    cells = {}
    for (rate, method), scores in sweep.items():
        config = make_config(method, rate=rate, dataset="csbm")
        cells[digest(config)[:8]] = config | {"num_runs": len(scores)}
        if set(scores) != {"missing"}:
            write_cell(results, config, scores)
    if plan:
        results.mkdir(exist_ok=True)
        store.write_planned(results, list(cells.values()), {name: [index] for index, name in enumerate(cells)})
    return results


def test_a_method_with_a_failed_run_is_not_said_to_be_beaten(tmp_path):
    sweep = {(0.3, "standard"): list(BASE), (0.3, "unionnet"): GOOD, (0.3, "sieve"): [0.99] * 5 + ["failed"]}
    found = report(write_sweep(tmp_path, sweep, plan=False))
    assert findings.headline(found.analysis) == "unionnet beats standard; sieve could not be tested"
    for format in ("table", "html", "md"):
        text = words(found, format)
        assert "highest mean test accuracy of the 2 methods that have one" in text
        assert "and is ahead of standard. A failed run leaves sieve with no mean" in text


def test_the_overview_counts_failures_and_names_losses(tmp_path):
    sweep = {(rate / 10, "standard"): list(BASE) for rate in range(1, 7)}
    sweep |= {(rate / 10, "sieve"): scores for rate, scores in enumerate([GOOD] * 4 + [BAD, FAILED], 1)}
    found = report(write_sweep(tmp_path, sweep, plan=False))
    headline = "sieve beats standard in 4 of 6 settings, trails it in 1 and has a failed run in 1"
    assert findings.headline(found.analysis) == headline
    for format in ("table", "html", "md"):
        assert "sieve trails standard in 1 of 6 settings, by 5.0 points." in words(found, format)
        assert "over the 5 of 6 settings in which" in words(found, format)
    assert "& 4 & 0 & 1 & 1" in found.text("latex")


def test_one_win_among_many_comparisons_makes_no_headline(tmp_path):
    sweep = {(rate / 100, m): s for rate in range(1, 21) for m, s in (("standard", list(BASE)), ("gce", EVEN))}
    found = report(write_sweep(tmp_path, sweep | {(0.01, "gce"): list(BASE + WOBBLE + 0.003)}, plan=False))
    assert "# No gain over standard survives the correction for 20 settings" in found.text("md")
    assert "in 1 of 20 settings, by 0.3 points, which could be chance" in found.text("md")


@pytest.mark.parametrize("plan", [True, False])
def test_a_stopped_sweep_counts_the_cells_that_it_never_began(tmp_path, plan):
    scores = iter([*np.random.default_rng(0).uniform(0.6, 0.8, 38), *["missing"] * 112])
    cells = [(rate / 10, method) for rate in range(1, 6) for method in ("standard", "gce", "sieve")]
    found = report(write_sweep(tmp_path, {cell: [next(scores) for _ in range(10)] for cell in cells}, plan=plan))
    for format in TEXTS:
        text = words(found, format)
        assert ("Complete runs: 38 of 150, with 112 missing." in text) == plan
        assert ("that counts only the cells that were begun" in text) != plan
    assert ("at least 2 missing" in words(found, "html")) != plan
    assert (load_results(tmp_path).state == "missing").sum() == (112 if plan else 2)


def test_a_cell_that_another_folder_finished_is_not_missing(tmp_path):
    write_sweep(tmp_path / "a", {(0.3, "standard"): list(BASE), (0.3, "gce"): ["missing"] * 6})
    write_sweep(tmp_path / "b", {(0.3, "standard"): ["missing"] * 6, (0.3, "gce"): GOOD})
    found = report(tmp_path / "a", tmp_path / "b")
    assert (found.to_dict()["runs"]["missing"], findings.headline(found.analysis)) == (0, "gce beats standard")
    (cell,) = [path.parent for path in (tmp_path / "a").glob(f"*/{store.AGGREGATE}")]
    assert report(cell).to_dict()["runs"] == found.to_dict()["runs"] | {"complete": 6}


def test_replaced_runs_are_no_results(tmp_path):
    write_sweep(tmp_path, {(0.3, "standard"): list(BASE)}, plan=False)
    runs = write_cell(tmp_path / ".replaced", make_config("old"), GOOD)
    shutil.copytree(runs[0].folder, tmp_path / ".replaced" / "run_1")
    assert set(load_results(tmp_path).method) == {"standard"}


@st.composite
def sweeps(draw):
    """Methods that are far better, far worse or no different, whose runs fail, stay missing or stand alone."""
    methods, sweep = ["standard", "ma", "mb", "mc", "md", "me"][: draw(st.integers(2, 6))], {}
    for rate in (0.1, 0.2, 0.3)[: draw(st.integers(1, 3))]:
        for method in methods:
            gap = 0 if method == "standard" else draw(st.sampled_from([-0.1, 0, 0.1, 0.2]))
            scores = list(BASE + gap + np.roll(WOBBLE, draw(st.integers(0, 5))))
            fate = draw(st.sampled_from(["whole"] * 5 + ["single", "unstarted", "failed", "missing"]))
            if fate in ("failed", "missing"):
                lost = draw(st.sets(st.integers(0, 5), min_size=1))
                scores = [fate if run in lost else score for run, score in enumerate(scores)]
            sweep[rate, method] = {"single": scores[:1], "unstarted": ["missing"] * 6}.get(fate, scores)
    return sweep


class Truth:
    """What holds in a sweep, from its scores alone. Only whether a gap is significant is taken from the report."""

    def __init__(self, sweep, comparisons):
        self.sweep, self.rates = sweep, sorted({rate for rate, _ in sweep})
        self.methods = {method for _, method in sweep}
        self.rivals = self.methods - {"standard"}
        runs = {cell: {k: s for k, s in enumerate(own) if not isinstance(s, str)} for cell, own in sweep.items()}
        self.runs = {cell: own for cell, own in runs.items() if own and "failed" not in sweep[cell]}
        self.significant = {(row["noise_rate"], row["method"]) for row in comparisons if (row["p_holm"] or 1) < 0.05}

    def means(self, rate):
        return {method: np.mean(list(own.values())) for (r, method), own in self.runs.items() if r == rate}

    def gaps(self, rate, method, other="standard"):
        own, theirs = self.runs.get((rate, method), {}), self.runs.get((rate, other), {})
        return [own[run] - theirs[run] for run in own.keys() & theirs.keys()]

    def outcome(self, rate, method):
        if "failed" in self.sweep[rate, method]:
            return "failed"
        if len(gaps := self.gaps(rate, method)) < 2:
            return "untested"
        return "unclear" if (rate, method) not in self.significant else "better" if sum(gaps) > 0 else "worse"

    def count(self, method, *outcomes):
        return sum(self.outcome(rate, method) in outcomes for rate in self.rates)

    def having(self, *outcomes, rate=None):
        rates = [rate] if rate else self.rates
        return {method for method in self.rivals if any(self.outcome(r, method) in outcomes for r in rates)}


def names(text):
    return set(re.findall(r"\b(?:standard|m[a-e])\b", text))


def check_headline(line, truth):
    winners, tested = truth.having("better"), truth.having("better", "unclear", "worse")
    if match := re.match(r"(\w+) beats standard in (\d+) of (\d+) settings", line):
        assert (int(match[2]), int(match[3])) == (truth.count(match[1], "better"), len(truth.rates))
        for outcome, phrase in (("worse", "trails it"), ("failed", "has a failed run"), ("untested", "is untested")):
            count = truth.count(match[1], outcome)
            assert re.findall(rf"{phrase} in (\d+)", line) == [str(count)] * bool(count)
        return
    claim, _, limit = line.partition("; ")
    if claim.startswith("Only"):
        assert tested == truth.rivals
    if match := re.match(r"(\d+) of (\d+) methods", claim):
        assert (int(match[1]), int(match[2])) == (len(winners), len(truth.rivals))
    elif match := re.search(r"(\w+) beats standard", claim):
        assert winners == {match[1]}
    elif not claim.startswith("No gain over standard survives"):
        assert not winners
    assert bool(limit) == bool(tested and truth.having("failed", "untested"))
    if names(limit):
        assert names(limit) == truth.rivals - tested


def check_setting(sentences, truth, rate):
    means, named = truth.means(rate), Counter()
    if not means:
        assert sentences == ["No method has a mean here."]
        return
    leader, top = sentences[0], sentences[0].split()[0]
    assert means[top] == pytest.approx(max(means.values()))
    assert float(re.search(r"([\d.]+)%", leader)[1]) == pytest.approx(100 * means[top], abs=0.051)
    assert ("single run" in leader) == (len(truth.runs[rate, top]) == 1)
    if "highest" in leader:
        assert ("has the highest" in leader) == (np.isclose(list(means.values()), means[top]).sum() == 1)
        assert (f"of the {len(means)} methods" in leader) == (means.keys() != truth.methods)
    if behind := leader.partition("is ahead of")[2]:
        for other in names(behind) or truth.methods - {top}:
            assert len(gaps := truth.gaps(rate, top, other)) > 1
            assert sum(gaps) > 0
    told = {"better": set(), "worse": set(), "unclear": set(), "no mean": set()}
    for sentence in sentences[1:]:
        for kind, phrase in zip(told, ("beats", "trails", "told from standard", "with no mean"), strict=True):
            if phrase in sentence:
                told[kind] |= names(sentence) - ({"standard"} if kind != "no mean" else set())
        if sentence.startswith("A failed run"):
            assert all("failed" in truth.sweep[rate, method] for method in names(sentence))
        if sentence.startswith("One shared run"):
            assert all(len(truth.gaps(rate, method)) == 1 for method in names(sentence))
        if sentence.startswith("No run of"):
            assert not any(truth.gaps(rate, method) for method in names(sentence))
        named.update(names(sentence))
    assert told.pop("no mean") == truth.methods - means.keys()
    assert told == {outcome: truth.having(outcome, rate=rate) for outcome in told}
    assert "standard" not in means or truth.rivals <= named.keys()


def check_overview(sentences, truth):
    told = {"better": set(), "worse": set()}
    for sentence in sentences:
        if match := re.match(r"(\w+) (beats|trails) standard in (\d+) of (\d+) settings", sentence):
            outcome = "better" if match[2] == "beats" else "worse"
            assert (int(match[3]), int(match[4])) == (truth.count(match[1], outcome), len(truth.rates))
            told[outcome].add(match[1])
        elif "at least one setting" in sentence:
            told["better" if "beaten" in sentence else "worse"] |= names(sentence)
        elif "best mean rank" in sentence:
            ranked = {method for _, method in truth.runs}
            whole = sum(truth.means(rate).keys() == ranked for rate in truth.rates)
            assert re.search(rf"over {whole} settings|the {whole} of {len(truth.rates)} settings", sentence)
            assert ("that have one" in sentence) == (ranked != truth.methods)
    assert told == {outcome: truth.having(outcome) for outcome in told}
    text = " ".join(sentences)
    lacking = sum(truth.count(method, "failed", "untested") for method in truth.rivals)
    assert re.findall(r"(\d+) (?:further )?comparisons? with", text) == [str(lacking)] * bool(lacking)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(sweeps())
@example({(0.1, "standard"): ["missing"], (0.1, "ma"): ["missing"]})
@example({(0.1, "standard"): GOOD, (0.1, "ma"): GOOD, (0.1, "mb"): BAD[:1]})
@example({(0.1, "standard"): [0.5, 0.501, 0.502, 0.9], (0.1, "ma"): [0.55, 0.552, 0.551, "missing"]})
def test_every_sentence_is_true_with_failed_unstarted_and_single_runs(tmp_path_factory, sweep):
    found = report(write_sweep(tmp_path_factory.mktemp("results"), sweep))
    analysis, document = found.analysis, json.loads(found.text("json"))
    truth, said = Truth(sweep, document["comparisons"]), []
    check_headline(findings.headline(analysis), truth)
    for group in analysis.groups:
        said += (sentences := [sentence.striptags() for sentence in findings.of_group(analysis, group)])
        check_setting(sentences, truth, group.cell.noise_rate)
    if len(truth.rates) > 1:
        check_overview([sentence.striptags() for sentence in findings.across_groups(analysis)], truth)

    states = Counter(score if isinstance(score, str) else "complete" for own in sweep.values() for score in own)
    assert {state: document["runs"][state] for state in states} == states
    for row in document["standings"]:
        if row["label"] != "standard":
            assert all(row[word] == truth.count(row["label"], word) for word in ("better", "worse", "failed"))
    for format in TEXTS:
        text = words(found, format)
        lacking = f"Complete runs: {states['complete']} of {states.total()},"
        assert (lacking in text) == (states["complete"] < states.total())
        assert format == "latex" or all(sentence in text for sentence in said)
