"""Stores one of everything that noisegraph keeps, as `<name>.tar.xz` beside this file.

Run it once for each release, with that release's code: `python tests/released/make.py NAME`. Never replace an
archive, as `test_released.py` shows with them that users' files still open.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import noisegraph
from noisegraph import study
from noisegraph.core.registry import COMPONENTS

HERE = Path(__file__).resolve().parent
TINY = {
    "device": "cpu",
    "num_runs": 1,
    "dataset": {
        "name": "csbm",
        "num_nodes": 90,
        "num_features": 6,
        "num_classes": 3,
        "signal": 2,
        "split": [0.4, 0.2, 0.4],
    },
    "noise": {"type": "uniform", "rate": 0.2},
    "model": {"name": "gcn", "hidden_channels": 8},
    "training": {"method": "standard", "epochs": 4, "lr": 0.05},
}
PAIR = TINY["training"] | {"method": {"sweep": ["standard", "gce"]}}
PLAN = {
    "title": "Every kind of arm and rule",
    "question": "To be redacted.",
    "experiment": TINY,
    "analysis": {"resamples": 500},
    "arms": [
        {"name": "board", "runs": "1-3", "overrides": {"training": PAIR}},
        {"name": "binary", "runs": "1-3", "overrides": {"dataset.num_classes": 2}},
        {"name": "longer", "role": "diagnostic", "runs_of": {"arm": "binary"}, "overrides": {"training.epochs": 6}},
        {"name": "outside", "runs": "1-2", "command": {"args": ["echo", "acc", "7{seed}"], "key": "acc"}},
    ],
    "claims": [
        {"id": "mean", "text": "It scores 71.5.", "headline": True, "matches": {"arm": "outside", "value": "71.5"}},
        {"id": "gate", "text": "It is precise.", "precision": {"arm": "binary", "gate": 1}},
        {
            "id": "gain",
            "text": "gce wins.",
            "beats": {
                "arm": {"name": "board", "training.method": "gce"},
                "over": {"name": "board", "training.method": "standard"},
            },
        },
    ],
}


def saved(name, config):
    Path(name).write_text(yaml.safe_dump(config), encoding="utf-8")
    return name


def store_results():
    noisegraph.run_sweep(TINY | {"num_runs": 3, "training": PAIR, "save_checkpoint": False}, "results", workers=1)
    # A time-out, since any other failure has a traceback with this machine's paths.
    endless = {"method": "sce", "epochs": 10**6, "patience": 10**6}
    noisegraph.run_sweep(TINY | {"training": endless}, "results", timeout=0.1, workers=1)
    Path("report.json").write_text(json.dumps(noisegraph.report("results").to_dict()), encoding="utf-8")


def store_checkpoints():
    """One for every method, and one for every backbone."""
    methods = TINY | {"training": TINY["training"] | {"method": {"sweep": list(COMPONENTS["method"])}}}
    backbones = TINY | {"model": TINY["model"] | {"name": {"sweep": list(COMPONENTS["backbone"])}}}
    for name, config in (("methods", methods | {"erase_params": {"n_embedding": 8}}), ("backbones", backbones)):
        assert not noisegraph.run_sweep(saved(f"{name}.yaml", config), name, workers=1).failed


def store_resumable():
    """Runs that use different parts of noisegraph, so that a later version may keep some and redo others."""
    model = TINY["model"] | {"dropout": {"sweep": [0, 0.5]}}
    training = PAIR | {"epochs": 30, "patience": 2, "lr": 0.01, "stopping": {"sweep": ["patience", "window", "never"]}}
    config = TINY | {"num_runs": 2, "model": model, "training": training, "save_checkpoint": False}
    assert not noisegraph.run_sweep(saved("resumable.yaml", config), "resumable", workers=1).failed


def store_audit():
    rng, nodes = np.random.default_rng(0), np.arange(150)
    labels, measured = np.where(nodes % 25, nodes % 3, (nodes + 1) % 3), (nodes % 3 + rng.normal(size=150)).round(2)
    pd.DataFrame({"id": nodes, "topic": labels, "x": measured}).to_csv("nodes.csv", index=False)
    sources = np.tile(nodes, 3)
    targets = (sources + 3 * rng.integers(1, 50, len(sources))) % len(nodes)
    pd.DataFrame({"source": sources, "target": targets}).to_csv("edges.csv", index=False)
    command = ["audit", "--edges", "edges.csv", "--nodes", "nodes.csv", "--label", "topic"]
    subprocess.run([sys.executable, "-m", "noisegraph", *command], check=True)


def store_study():
    study.seal(PLAN, "record")
    study.run("record", workers=1)
    study.note("record", "A reply.", kind="reply", author="An author")
    study.redact("record", "question", reason="It was private.")


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main():
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
        os.chdir(folder)
        os.environ["NOISEGRAPH_CACHE"] = cache
        store_results()
        store_checkpoints()
        store_resumable()
        store_study()
        store_audit()
        noisegraph.tune(saved("search.yaml", TINY), "tuned.yaml", trials=2, draws=1, workers=1)
        with tarfile.open(HERE / f"{sys.argv[1]}.tar.xz", "x:xz", format=tarfile.GNU_FORMAT) as archive:
            archive.add(".", filter=anonymous)


if __name__ == "__main__":
    main()
