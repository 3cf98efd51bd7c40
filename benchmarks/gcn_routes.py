"""What each route of a GCN's first layer saves: the CPU time of an epoch without it, over that with it.

    python benchmarks/gcn_routes.py --graphs cora amazon-photo flickr csbm

The variants take turns, epoch by epoch, inside one run, and each figure is a ratio of medians. An epoch includes the
evaluation of the training and validation nodes. Without a route, the layer takes the plain one.
"""

import argparse
import statistics
import time
from collections import defaultdict
from contextlib import suppress
from unittest.mock import patch

import noisegraph.methods  # This registers the methods.
from noisegraph.backbones.gcn import GCNConv
from noisegraph.core.allocator import tune_allocator
from noisegraph.core.registry import lookup

CSBM = {"name": "csbm", "num_nodes": 100_000, "avg_degree": 20, "num_features": 64, "split": [0.1, 0.01, 0.89]}
BATCH_SIZES = {"cora": 64, "amazon-photo": 512, "flickr": 512, "csbm": 1024}
WARM_UP = 2  # Epochs that fill the caches, and show which routes are taken.


class Finished(BaseException):
    """Ends a run once its epochs are timed."""


def epoch_seconds(graph, method, batch_size, rounds):
    """The median CPU time of an epoch with all routes (under the key None), and without each that the run takes."""
    target, choose = lookup("method", method).target, GCNConv.route
    report = target.validated
    variants, seconds, without, epochs, started = [None], defaultdict(list), None, 0, 0.0

    def route(*arguments):
        chosen = choose(*arguments)
        if epochs and chosen not in (*variants, "plain"):
            variants.append(chosen)
        return "plain" if chosen == without else chosen

    def validated(*arguments):
        nonlocal without, epochs, started
        report(*arguments)
        if (epochs := epochs + 1) > WARM_UP:
            seconds[without].append(time.process_time() - started)
            without = min(variants, key=lambda variant: len(seconds[variant]))
            if len(seconds[without]) == rounds:
                raise Finished
        started = time.process_time()

    never = 10**6
    training = {"method": method, "batch_size": batch_size, "epochs": never, "patience": never}
    config = {
        "device": "cpu",
        "dataset": CSBM if graph == "csbm" else {"name": graph},
        "noise": {"type": "uniform", "rate": 0.3},
        "model": {"name": "gcn"},
        "training": training | {"oversmoothing_every": never},
    }
    with patch.object(GCNConv, "route", route), patch.object(target, "validated", validated), suppress(Finished):
        noisegraph.run_experiment(config, threads=1)
    return {variant: statistics.median(times) for variant, times in seconds.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--graphs", nargs="+", choices=BATCH_SIZES, default=list(BATCH_SIZES))
    parser.add_argument("--rounds", type=int, default=7, help="Epochs to time for each variant.")
    args = parser.parse_args()
    tune_allocator()  # As a sweep's workers do.
    for graph in args.graphs:
        cases = [("standard", None), ("standard", BATCH_SIZES[graph]), ("gcod", None)]
        for method, batch_size in cases[:2] if graph == "csbm" else cases:
            seconds = epoch_seconds(graph, method, batch_size, args.rounds)
            base = seconds.pop(None)
            ratios = [f"without {route} {slower / base:.2f}×" for route, slower in seconds.items()]
            print(f"{graph}, {method}, batch_size {batch_size}: {1e3 * base:.1f} ms", *ratios, sep="; ", flush=True)


if __name__ == "__main__":
    main()
