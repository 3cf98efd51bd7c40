"""Measures what a sweep costs beside its runs: python benchmarks/scheduling.py [PART ...] [--scale 0.1]

pool, dask  the time between two runs on one worker, and the client's CPU time, for each run
large       the time to the first run of 100,000, and the parent's memory as they finish
resume      the time to find that 10,000 stored runs leave nothing to do
scaling     100 Cora runs on one worker and on two (needs Cora under NOISEGRAPH_DATA)
energy      the same runs with and without --energy
"""

import argparse
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from statistics import mean
from typing import Any

import psutil
import yaml

TINY: dict[str, Any] = {
    "device": "cpu",
    "dataset": {"name": "csbm", "num_nodes": 200, "num_features": 16},
    "noise": {"type": "uniform", "rate": 0.3},
    "model": {"name": "gcn", "hidden_channels": 8},
    "training": {"method": "standard", "epochs": 3},
}
CORA = TINY | {"dataset": {"name": "cora"}, "model": {"name": "gcn"}, "training": {"method": "standard"}}

# It stands in for training with a wait, so that what is timed is all that happens between two runs.
CLOCKED = """
import time
import noisegraph as ng
from noisegraph.sweep.executors import jobs

class Clocked(ng.Classifier, name="clocked"):
    pass

def clocked(job, dataset, threads, real=jobs.execute, records=[]):
    began = time.time()
    records[:] = records or [real(job, dataset, threads)]
    time.sleep(0.02)
    records[0].log.update(job.header, span=[began, time.time()])
    return records[0]

jobs.execute = clocked
"""


def command(folder: Path, config: dict[str, Any], *flags: str) -> list[str]:
    (path := folder / "config.yaml").write_text(yaml.safe_dump(config))
    return [sys.executable, "-m", "noisegraph", "run", "-c", str(path), "-r", str(folder / "results"), *flags]


def seconds(line: list[str]) -> float:
    began = time.perf_counter()
    subprocess.run(line, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - began


def in_cells(runs: int, runs_per_cell: int) -> dict[str, Any]:
    """A config of that many runs, as noise rates × seeds."""
    seeds = max(1, runs // runs_per_cell // 10)
    noise = {"type": "uniform", "rate": {"sweep": [rate / 20 for rate in range(10)]}}
    return TINY | {"num_runs": runs_per_cell, "seed": {"sweep": list(range(seeds))}, "noise": noise}


def overhead(folder: Path, runs: int, scheduler: str | None) -> None:
    from noisegraph import run_sweep
    from noisegraph.sweep.executors import jobs

    (folder / "clocked.py").write_text(CLOCKED)
    config = TINY | {"plugins": [str(folder / "clocked.py")], "training": {"method": "clocked", "epochs": 100}}
    real, cpu = jobs.execute, []
    for index, count in enumerate((2, 2, 2 + runs)):  # The first imports, and the second shows what starting costs.
        began = time.process_time()
        sweep = run_sweep(config, folder / str(index), num_runs=count, workers=1, scheduler=scheduler, progress=False)
        cpu.append(time.process_time() - began)
    jobs.execute = real
    spans = [run.header["span"] for run in sweep.cells[0].runs()]
    gap, client = mean(b[0] - a[1] for a, b in pairwise(spans)), (cpu[2] - cpu[1]) / runs
    print(f"  a worker waits {1000 * gap:.1f} ms between runs")
    print(f"  the client spends {1000 * client:.1f} ms of CPU on each, storing included")
    print(f"  so it keeps {1 / client:.0f} workers busy for each second that a run takes")


def pool(folder: Path, scale: float) -> None:
    overhead(folder, round(500 * scale), None)


@contextmanager
def cluster() -> Iterator[str]:
    """A scheduler and one worker on the loopback interface, each in a process of its own."""
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    parts = (["scheduler", "--port", str(port)], ["worker", address, "--nthreads", "1", "--no-nanny"])
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *part, *local], stderr=subprocess.DEVNULL) for part in parts
    ]
    try:
        yield address
    finally:
        for process in processes:
            process.kill()
            process.wait()


def dask(folder: Path, scale: float) -> None:
    with cluster() as address:
        overhead(folder, round(500 * scale), address)


def large(folder: Path, scale: float) -> None:
    for runs_per_cell in (100, 10, 1):
        (place := folder / str(runs_per_cell)).mkdir()
        line, began = command(place, in_cells(100_000, runs_per_cell)), time.perf_counter()
        with subprocess.Popen(line, stderr=subprocess.DEVNULL) as process:
            parent = psutil.Process(process.pid)
            while not parent.children():
                time.sleep(0.02)
            print(f"  in cells of {runs_per_cell}: the first run starts after {time.perf_counter() - began:.1f} s")
            for mark in (100, round(5000 * scale)) if runs_per_cell == 10 else ():
                while (done := len(list(place.glob("results/*/experiment.json"))) * runs_per_cell) < mark:
                    time.sleep(0.5)
                print(f"    after {done:,} runs the parent holds {parent.memory_info().rss / 1e6:.0f} MB")
            process.send_signal(signal.SIGINT)


def resume(folder: Path, scale: float) -> None:
    from noisegraph.config import load_config
    from noisegraph.results import store
    from noisegraph.runs.run import Job
    from noisegraph.sweep.executors.jobs import attempt
    from noisegraph.sweep.planning import plan

    baseline = min(seconds([sys.executable, "-c", "import torch"]) for _ in range(2))
    for runs in (50, round(10_000 * scale)):
        (place := folder / str(runs)).mkdir()
        config = in_cells(runs, 5)
        cells = plan(load_config(config), place / "results").cells
        record = attempt(Job(cells[0].spec, 1, cells[0].generator), None, 1)
        for cell in cells:  # One run's files under each run's header, which saves training them all.
            for run_id in cell.run_ids:
                record.log.update(Job(cell.spec, run_id, cell.generator).header)
                store.write_run(
                    store.run_folder(cell.folder, run_id), record, store.checkpoint_file(cell.folder, run_id)
                )
            cell.save_aggregate()
        print(f"  {runs:,} runs: {seconds(command(place, config)):.2f} s; import torch takes {baseline:.2f} s")


def cora(folder: Path, scale: float, *flags: str) -> float:
    with tempfile.TemporaryDirectory(dir=folder) as place:
        return seconds(command(Path(place), CORA | {"num_runs": round(100 * scale)}, *flags))


def scaling(folder: Path, scale: float) -> None:
    cora(folder, 0.01)  # This parses the graph and caches it.
    one, two = (cora(folder, scale, "--workers", workers) for workers in "12")
    print(f"  one worker {one:.1f} s, two {two:.1f} s: {one / two:.2f} times as fast")


def energy(folder: Path, scale: float) -> None:
    cora(folder, 0.01)
    plain, metered = (cora(folder, scale, *flags) for flags in ([], ["--energy"]))
    print(f"  {plain:.1f} s without, {metered:.1f} s with: {metered / plain - 1:+.1%}")


PARTS = {part.__name__: part for part in (pool, dask, large, resume, scaling, energy)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default all")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of runs that are done")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"There is no part {min(unknown)}. Choose from {', '.join(PARTS)}.")
    for name in arguments.parts or PARTS:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name](Path(scratch), arguments.scale)
