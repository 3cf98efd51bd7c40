"""No result moves without a new revision, which is what tells a sweep that its stored runs are stale."""

import json

import pytest
from revisions.fixed_runs import CASES, FILE, complaint, fixed_run, is_unannounced

from noisegraph.methods.gce import GCE
from noisegraph.runs.identity import current_revisions

KEPT = json.loads(FILE.read_text())


@pytest.mark.parametrize("case", CASES)
def test_a_result_moves_only_with_a_revision(case):
    now = fixed_run(case)
    assert KEPT.get(case, {}).get("revisions") == now["revisions"], "Run `make revisions`."
    assert not is_unannounced(case, KEPT[case], now), complaint(case, now)


def test_every_revision_is_watched():
    assert {key for run in KEPT.values() for key in run["revisions"]} == set(current_revisions())


def test_a_small_change_to_a_method_is_noticed(monkeypatch):
    loss = GCE.loss
    monkeypatch.setattr(GCE, "loss", lambda self, logits, labels: loss(self, 1.05 * logits, labels))
    assert is_unannounced("method gce", KEPT["method gce"], fixed_run("method gce"))
