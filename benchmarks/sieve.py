"""Measures sieve: python benchmarks/sieve.py real|labellers|graphs|speed|million

`real` and `labellers` train it on the labels of language models and of made-up labellers, with and without its
answer to systematic errors. `graphs` compares it with `standard` on graphs that the leaderboard lacks.
These three keep their runs, so they resume.
"""

import argparse
import resource
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from labellers import DATA, FILES, LABELLERS, graph

import noisegraph
from noisegraph import stats

GRAPHS = ("dblp", "blogcatalog", "flickr", "tolokers")
CONFIG = {"seed": 2027, "device": "cpu", "model": {"name": "gcn"}, "training": {"method": "sieve"}}
NOISY = {"type": {"sweep": ["uniform", "pair"]}, "rate": 0.3, "seed": 2027}
SPLIT = {"split": [0.6, 0.2, 0.2]}
WITH_AND_WITHOUT = {"sieve_params.extra_errors": {"sweep": [0, 0.15]}}


def scores(config, folder, runs, overrides=None):
    """Each run's test accuracy in percent."""
    noisegraph.run_sweep(config, folder, overrides=overrides, num_runs=runs, no_checkpoint=True)
    table = noisegraph.load_results(folder)
    return table.assign(score=100 * table.test_accuracy)


def with_and_without(label, config, folder, runs):
    table = scores(config, folder, runs, WITH_AND_WITHOUT)
    without, default = table.pivot(index="sieve_params.extra_errors", columns="run_id", values="score").to_numpy()
    print(f"{label}: {without.mean():.1f} without, {default.mean():.1f} with", stats.interval(default), flush=True)


def real(args):
    zero_shot = str(DATA / "own" / "facebook-pages" / "zero_shot_labels.csv")
    for name, labels, runs in (("cora-gpt", None, 6 * args.runs), ("facebook-pages", zero_shot, args.runs)):
        dataset = {"name": name} | SPLIT | FILES.get(name, {})
        config = CONFIG | {"dataset": dataset, "noise": {"type": "given", "labels": labels}}
        with_and_without(name, config, Path(args.results, "real", name), runs)
        plain = scores(config, Path(args.results, "real", "standard", name), runs, {"training.method": "standard"})
        print(f"{name}: standard {plain.score.mean():.1f}", flush=True)


def labellers(args):
    """The last case of each graph breaks the assumption: the keyword rules define the true classes."""
    for name in ("cora", "citeseer", "dblp", "amazon-photo"):
        truth, folder = graph(name), Path(args.results, "labellers", name)
        folder.mkdir(parents=True, exist_ok=True)
        config = CONFIG | {"dataset": {"name": name} | SPLIT}
        for labeller in ("old_classifier", "keyword_rules", "wrong_topics", "clean"):
            np.save(file := folder / f"{labeller}.npy", LABELLERS[labeller](truth, np.random.default_rng(2027)))
            noise = {"type": "given", "labels": str(file)}
            with_and_without(f"{name}, {labeller}", config | {"noise": noise}, folder / labeller, args.runs)
        data = SimpleNamespace(x=truth.x, edge_index=truth.edge_index, y=np.load(folder / "keyword_rules.npy"))
        found = [
            np.mean([accuracy(config | {"sieve_params": params}, data, run + 1) for run in range(args.runs)])
            for params in ({"extra_errors": 0}, {})
        ]
        print("{}, rules as the truth: {:.1f} without, {:.1f} with".format(name, *found), flush=True)


def accuracy(config, data, run_id):
    config = config | {"dataset": {"name": "rules"} | SPLIT, "noise": {"type": "clean"}}
    return 100 * noisegraph.run_experiment(config, run_id, data=data)["test_cls"]["accuracy"]


def graphs(args):
    overrides = {
        "dataset.name": {"sweep": GRAPHS},
        "noise": {"sweep": [{"type": "clean"}, NOISY]},
        "training.method": {"sweep": ["standard", "sieve"]},
    }
    noisegraph.run_sweep(CONFIG, args.results, overrides=overrides, num_runs=args.runs, no_checkpoint=True)
    report = noisegraph.report(args.results).to_dict()
    means = {(cell["dataset"], cell["noise_type"], cell["method"]): 100 * cell["mean"] for cell in report["cells"]}
    print("| Graph | Noise | `standard` | `sieve` | Paired difference |\n|---|---|--:|--:|--:|")
    for pair in report["comparisons"]:
        where = (pair["dataset"], pair["noise_type"])
        difference = "{:+.1f} [{:+.1f}, {:+.1f}]".format(*(100 * pair[key] for key in ("difference", "low", "high")))
        print(
            f"| {' | '.join(where)} | {means[*where, 'standard']:.1f} | {means[*where, 'sieve']:.1f} | {difference} |"
        )


def speed(args):
    timed("cora, the first run of a process", {"name": "cora"})
    timed("cora, a later run", {"name": "cora"}, 2)


def million(args):
    for nodes in (100_000, 1_000_000):
        dataset = {"name": "csbm", "num_nodes": nodes, "avg_degree": 20, "num_features": 64}
        timed(f"csbm of {nodes:,} nodes, 80% of them labelled", dataset)


def timed(label, dataset, run_id=1):
    run = noisegraph.run_experiment  # Imports PyTorch.
    started = time.perf_counter()
    run(CONFIG | {"dataset": dataset, "noise": {"type": "uniform", "rate": 0.3}}, run_id)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{label}: {time.perf_counter() - started:.2f} s, {peak:.1f} GB", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (real, labellers, graphs, speed, million)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--results", default="results/sieve")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    parts[arguments.part](arguments)
