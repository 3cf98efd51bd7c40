"""Time and memory of mini-batch training as a csbm graph grows, and our sampler beside PyG's `NeighborLoader`.

    python benchmarks/large_graph.py --nodes 100000 1000000 --pyg-python /path/to/python

Each size runs in a process of its own, whose peak memory includes drawing the graph, the final full-graph
evaluation and the oversmoothing metrics. An epoch includes the evaluation of training and validation nodes.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

BATCH_SIZE, FAN_OUT = 1024, [15, 10]


def dataset_settings(nodes):
    return {"name": "csbm", "num_nodes": nodes, "avg_degree": 20, "num_features": 64, "split": [0.1, 0.01, 0.89]}


def train(args):
    import noisegraph
    from noisegraph.core.allocator import tune_allocator

    tune_allocator()  # As a sweep's workers do.
    config = {
        "device": "cpu",
        "dataset": dataset_settings(args.nodes[0]),
        "noise": {"type": "uniform", "rate": 0.3},
        "model": {"name": args.backbone},
        "training": {"method": "standard", "epochs": args.epochs, "batch_size": BATCH_SIZE},
    }
    started = time.perf_counter()
    result = noisegraph.run_experiment(config, threads=args.threads)
    return {
        "seconds_per_epoch": result["compute_info"]["time_training_total"] / args.epochs,
        "seconds_final_evaluation": result["compute_info"]["time_evaluation"],
        "seconds_in_all": time.perf_counter() - started,
        "peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9,
        "test_accuracy": result["test_cls"]["accuracy"],
    }


def time_batches(epoch, size):
    """The best of three epochs of sampling, the gathering of features included."""
    times = []
    for _ in range(3):
        started = time.perf_counter()
        sizes = [size(batch) for batch in epoch()]
        times.append(time.perf_counter() - started)
    return {"ms_per_batch": 1e3 * min(times) / len(sizes), "nodes_per_batch": float(np.mean(sizes))}


def our_sampler(args):
    from noisegraph.core.runtime import computing
    from noisegraph.datasets import DatasetConfig, load, make_split
    from noisegraph.graph import Graph
    from noisegraph.graph.samplers import SamplerParams, neighbor

    config = DatasetConfig(**dataset_settings(args.nodes[0]))
    data = load(config)
    seeds = make_split(data, config, 0).train
    np.savez(args.folder / "graph.npz", x=data.features, edge_index=data.edge_index, seeds=seeds)
    graph, params = Graph.build(data.features, data.edge_index), SamplerParams(num_neighbors=FAN_OUT)
    rng = np.random.default_rng(0)
    with computing(args.threads):
        return time_batches(
            lambda: neighbor(graph, seeds, BATCH_SIZE, params, rng), lambda batch: batch.graph.num_nodes
        )


def pyg_sampler(args):
    from torch_geometric.data import Data
    from torch_geometric.loader import NeighborLoader

    torch.set_num_threads(args.threads)
    arrays = {name: torch.from_numpy(array) for name, array in np.load(args.folder / "graph.npz").items()}
    seeds = arrays.pop("seeds")
    loader = NeighborLoader(Data(**arrays), FAN_OUT, input_nodes=seeds, batch_size=BATCH_SIZE, shuffle=True)
    return time_batches(lambda: loader, lambda batch: batch.num_nodes)


PARTS = {part.__name__: part for part in (train, our_sampler, pyg_sampler)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--backbone", default="gcn")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--pyg-python", help="A Python that has PyG with pyg-lib or torch-sparse.")
    parser.add_argument("--part", choices=PARTS, help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.part:
        print(json.dumps(PARTS[args.part](args)))
        return

    pythons = {"train": sys.executable}
    if args.pyg_python:
        pythons |= {"our_sampler": sys.executable, "pyg_sampler": args.pyg_python}
    for nodes in args.nodes:
        with tempfile.TemporaryDirectory() as folder:
            for part, python in pythons.items():
                command = [python, __file__, *sys.argv[1:], "--nodes", str(nodes), "--part", part, "--folder", folder]
                figures = json.loads(subprocess.check_output(command, env=os.environ | {"NOISEGRAPH_CACHE": folder}))
                print(nodes, part, *(f"{name} {value:.3f}" for name, value in figures.items()), sep="  ", flush=True)


if __name__ == "__main__":
    main()
